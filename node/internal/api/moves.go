package api

import (
	"fmt"

	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// These are the operator's calls that tell of their progress. A line that cannot be
// sent is let go: the call's context has ended too.

func (s adminService) Split(req *pb.SplitRequest, call pb.AdminService_SplitServer) error {
	return s.Mover.Split(call.Context(), req.GetSubdomain(), req.GetByTime(), func(line string) { _ = call.Send(&pb.SplitResponse{Progress: line}) })
}

func (s adminService) Move(req *pb.MoveRequest, call pb.AdminService_MoveServer) error {
	return s.Mover.Move(call.Context(), req.GetSubdomain(), req.GetGroup(), func(line string) { _ = call.Send(&pb.MoveResponse{Progress: line}) })
}

func (s adminService) Merge(req *pb.MergeRequest, call pb.AdminService_MergeServer) error {
	return s.Mover.Merge(call.Context(), req.GetSubdomain(), req.GetNeighbour(), func(line string) { _ = call.Send(&pb.MergeResponse{Progress: line}) })
}

func (s adminService) Rebalance(req *pb.RebalanceRequest, call pb.AdminService_RebalanceServer) error {
	return s.Mover.Rebalance(call.Context(), req.GetDryRun(), func(line string) { _ = call.Send(&pb.RebalanceResponse{Progress: line}) })
}

func (s adminService) Drain(req *pb.DrainRequest, call pb.AdminService_DrainServer) error {
	return s.Mover.Drain(call.Context(), req.GetNode(), !req.GetCancel(), func(line string) { _ = call.Send(&pb.DrainResponse{Progress: line}) })
}

func (s adminService) Remove(req *pb.RemoveRequest, call pb.AdminService_RemoveServer) error {
	if req.GetNode() == s.Name && len(s.Catalog.View().Members(0)) > 1 { // it would stop before it could answer
		return fmt.Errorf("%w: %q cannot see to its own removal; give --addr another node", errWrongRole, s.Name)
	}
	return s.Mover.Remove(call.Context(), req.GetNode(), func(line string) { _ = call.Send(&pb.RemoveResponse{Progress: line}) })
}
