package api

import (
	"strings"

	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/peerpb"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// rule says who may make a call. The zero rule lets no token through.
type rule struct {
	audience audience
	scope    catalog.Scopes
}

type audience uint8

const (
	nobody      audience = iota
	anyone               // with or without a token
	nodes                // under TLS, holders of a node's certificate
	anyStream            // tokens with the scope; the answer shows only their streams
	namedStream          // tokens with the scope on the stream that each request names
	allStreams           // tokens with the scope and no list of streams
)

// needsCatalog reports whether the rule is about tokens.
func (r rule) needsCatalog() bool { return r.audience != anyone && r.audience != nodes }

// ruleFor is the whole policy. A method that it leaves out is closed to every token.
func ruleFor(method string) rule {
	switch method {
	case grpc_health_v1.Health_Check_FullMethodName, grpc_health_v1.Health_List_FullMethodName, grpc_health_v1.Health_Watch_FullMethodName:
		return rule{audience: anyone}
	case peerpb.DiscoveryService_Hello_FullMethodName:
		return rule{audience: nodes}
	case grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName, "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo":
		return rule{audience: anyStream}
	case pb.StreamService_ListStreams_FullMethodName:
		return rule{anyStream, catalog.Read}
	case pb.StreamService_GetStream_FullMethodName, pb.WatchService_Watch_FullMethodName,
		pb.PointService_Query_FullMethodName, pb.PointService_Count_FullMethodName, pb.PointService_CountBy_FullMethodName, pb.PointService_Tile_FullMethodName,
		pb.ObjectService_Track_FullMethodName, pb.ObjectService_SummarizeTracks_FullMethodName,
		pb.ObjectService_Latest_FullMethodName, pb.ObjectService_Nearest_FullMethodName,
		pb.ObjectService_Visits_FullMethodName, pb.ObjectService_Encounters_FullMethodName:
		return rule{namedStream, catalog.Read}
	case pb.PointService_Write_FullMethodName:
		return rule{namedStream, catalog.Write}
	// A token in a vehicle must not be able to erase history.
	case pb.PointService_Delete_FullMethodName, pb.StreamService_SetStream_FullMethodName, pb.StreamService_DropStream_FullMethodName:
		return rule{namedStream, catalog.Admin}
	}
	switch service, _, _ := strings.Cut(strings.TrimPrefix(method, "/"), "/"); service {
	case pb.AdminService_ServiceDesc.ServiceName, pb.TokenService_ServiceDesc.ServiceName:
		return rule{allStreams, catalog.Admin}
	}
	return rule{}
}

// streamOf returns the stream that a request names or else "", which no list of streams covers.
func streamOf(request any) (stream string) {
	switch r := request.(type) {
	case interface{ GetStream() string }:
		return r.GetStream()
	case interface{ GetName() string }:
		return r.GetName()
	case *wire.Raw: // a write: the last name counts, as in decodeWrite, which refuses what does not parse
		_ = wire.EachField(r.ReadOnlyData(), func(number protowire.Number, _, value []byte) error {
			if number == requestStream && value != nil {
				stream = string(value)
			}
			return nil
		})
	}
	return stream
}
