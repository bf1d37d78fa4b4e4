package client

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// Grant is what the bearer of a token may do.
type Grant struct {
	Scopes  []string // of "read", "write" and "admin"
	Streams []string // names, or their beginnings followed by "*"; none means all
	Rate    float64  // requests a second on each node; 0 is no limit
}

// Token describes a token, without its secret.
type Token struct {
	Name string
	Grant
	Created time.Time
	Expires time.Time // zero if it never does
}

// CreateToken makes a token that expires after a lifetime or, if that is 0, never. The
// secret is for Config.Token, and cannot be had again. The call is never retried.
func (c *Client) CreateToken(ctx context.Context, name string, grant Grant, lifetime time.Duration) (token Token, secret string, err error) {
	for _, names := range [][]string{{name}, grant.Scopes, grant.Streams} {
		if err := checkNames(names...); err != nil {
			return token, "", err
		}
	}
	response, err := c.tokens.CreateToken(ctx, &pb.CreateTokenRequest{
		Name: name, Scopes: grant.Scopes, Streams: grant.Streams, Rate: grant.Rate, Lifetime: durationpb.New(lifetime),
	})
	if err != nil {
		return token, "", err
	}
	return decodeToken(response.GetToken()), response.GetSecret(), nil
}

// Tokens describes every token that has not been revoked, in order of name.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	response, err := c.tokens.ListTokens(ctx, &pb.ListTokensRequest{})
	var tokens []Token
	for _, m := range response.GetTokens() {
		tokens = append(tokens, decodeToken(m))
	}
	return tokens, err
}

// RevokeToken removes a token, and ends the watches, writers and queries that use it.
// It is never retried.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	if err := checkNames(name); err != nil {
		return err
	}
	_, err := c.tokens.RevokeToken(ctx, &pb.RevokeTokenRequest{Name: name})
	return err
}

func decodeToken(m *pb.Token) Token {
	t := Token{Name: m.GetName(), Grant: Grant{m.GetScopes(), m.GetStreams(), m.GetRate()}, Created: m.GetCreated().AsTime()}
	if m.GetExpires() != nil {
		t.Expires = m.GetExpires().AsTime()
	}
	return t
}

// bearer sends a token with each call.
type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity allows loopback, and networks that do their own encrypting.
func (bearer) RequireTransportSecurity() bool { return false }
