package api

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/octrail/octrail/node/internal/catalog"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

type tokenService struct {
	pb.UnimplementedTokenServiceServer
	*Server
}

func (s tokenService) CreateToken(ctx context.Context, req *pb.CreateTokenRequest) (*pb.CreateTokenResponse, error) {
	// Anyone could make one here, and keep it for when the cluster is closed.
	if s.Access != Owner && passOf(ctx).isAnonymous() {
		return nil, catalog.Refuse("this cluster asks for no tokens, so it makes none; start it with --auth")
	}
	scopes, err := catalog.ParseScopes(req.GetScopes())
	if err != nil {
		return nil, err
	}
	secret := catalog.NewSecret()
	t := catalog.Token{
		Name: req.GetName(), Hash: catalog.HashOf(secret), Scopes: scopes, Streams: req.GetStreams(),
		Created: time.Now().Truncate(time.Microsecond), Rate: req.GetRate(),
	}
	if lifetime := req.GetLifetime().AsDuration(); lifetime < 0 {
		return nil, badRequest(errors.New("a token's lifetime is negative"))
	} else if lifetime > 0 {
		t.Expires = t.Created.Add(lifetime)
	}
	if err := s.Catalog.IssueToken(ctx, t, catalog.IfNameIsFree); err != nil {
		return nil, err
	}
	s.logger.Info("created a token", "name", t.Name, "scopes", scopes.Names(), "streams", t.Streams, "by", passOf(ctx).Name)
	return &pb.CreateTokenResponse{Token: encodeToken(t), Secret: secret}, nil
}

func (s tokenService) ListTokens(ctx context.Context, _ *pb.ListTokensRequest) (*pb.ListTokensResponse, error) {
	view, err := s.Catalog.Current(ctx)
	if err != nil {
		return nil, err
	}
	resp := new(pb.ListTokensResponse)
	for _, t := range view.Tokens() {
		resp.Tokens = append(resp.Tokens, encodeToken(t))
	}
	return resp, nil
}

func (s tokenService) RevokeToken(ctx context.Context, req *pb.RevokeTokenRequest) (*pb.RevokeTokenResponse, error) {
	if err := s.Catalog.RevokeToken(ctx, req.GetName()); err != nil {
		return nil, err
	}
	s.logger.Info("revoked a token", "name", req.GetName(), "by", passOf(ctx).Name)
	return new(pb.RevokeTokenResponse), nil
}

func encodeToken(t catalog.Token) *pb.Token {
	m := &pb.Token{Name: t.Name, Scopes: t.Scopes.Names(), Streams: t.Streams, Created: timestamppb.New(t.Created), Rate: t.Rate}
	if !t.Expires.IsZero() {
		m.Expires = timestamppb.New(t.Expires)
	}
	return m
}
