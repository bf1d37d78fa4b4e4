package api

import (
	"cmp"
	"context"
	"fmt"

	"github.com/octrail/octrail/node/internal/coordinator"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

type adminService struct {
	pb.UnimplementedAdminServiceServer
	*Server
}

func (s adminService) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	status := s.Coordinator.Status(ctx)
	resp := &pb.StatusResponse{Healthy: len(status.Problems) == 0, Problems: status.Problems, Catalog: encodeGroup(status.Catalog)}
	for _, n := range status.Nodes {
		state := pb.NodeState_NODE_STATE_DOWN
		if n.Up && n.Draining {
			state = pb.NodeState_NODE_STATE_DRAINING
		} else if n.Up {
			state = pb.NodeState_NODE_STATE_UP
		}
		resp.Nodes = append(resp.Nodes, &pb.Node{Name: n.Name, Addr: n.Addr, Zone: n.Zone, State: state, Roles: n.Roles.Names(), Full: n.Full})
		for _, warning := range n.Warnings {
			resp.Warnings = append(resp.Warnings, warning.Error())
		}
	}
	for _, g := range status.Groups {
		resp.Groups = append(resp.Groups, encodeGroup(g))
	}
	for _, t := range status.Transfers {
		resp.Transfers = append(resp.Transfers, fmt.Sprintf("transfer %d, %v: %v: %s", t.ID, t.State, t, t.Reason))
	}
	return resp, nil
}

func encodeGroup(g coordinator.GroupStatus) *pb.Group {
	return &pb.Group{Id: g.ID, Leader: g.Leader, Replicas: g.Replicas, CaughtUp: g.CaughtUp}
}

func (s adminService) ListSubdomains(ctx context.Context, req *pb.ListSubdomainsRequest) (*pb.ListSubdomainsResponse, error) {
	stream, err := s.Coordinator.Describe(ctx, req.GetStream())
	if err = cmp.Or(err, stream.Damage); err != nil {
		return nil, err
	}
	resp := new(pb.ListSubdomainsResponse)
	for _, sub := range stream.Subdomains {
		resp.Subdomains = append(resp.Subdomains, &pb.Subdomain{
			Id: sub.ID, From: encodeTime(sub.Shape.From), To: encodeTime(sub.Shape.To),
			HilbertFrom: sub.Hilbert.From, HilbertTo: sub.Hilbert.To, Group: sub.Group,
			Points: uint64(sub.Points), Bytes: uint64(sub.Bytes),
		})
	}
	return resp, nil
}

func (s adminService) Compact(ctx context.Context, req *pb.CompactRequest) (*pb.CompactResponse, error) {
	bytes, err := s.Eraser.Purge(ctx, req.GetStream())
	return &pb.CompactResponse{Bytes: uint64(bytes)}, err
}

func (s adminService) Verify(ctx context.Context, _ *pb.VerifyRequest) (*pb.VerifyResponse, error) {
	report, err := s.Coordinator.Verify(ctx)
	if err != nil {
		return nil, err
	}
	resp := &pb.VerifyResponse{Tables: uint64(report.Tables), Bytes: uint64(report.Bytes)}
	for _, problem := range report.Problems {
		resp.Problems = append(resp.Problems, problem.Error())
	}
	return resp, nil
}
