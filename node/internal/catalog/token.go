package catalog

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/octrail/octrail/internal/names"
	"github.com/octrail/octrail/node/internal/storedpb"
)

// These keep a snapshot of the catalog within tens of megabytes.
const (
	maxTokens       = 10_000
	maxTokenStreams = 64
)

// Scopes is a set of the things that a token may do. The bits are stored.
type Scopes uint8

// The scopes. Admin allows what the other two do.
const (
	Read Scopes = 1 << iota
	Write
	Admin
)

func scopeNames() []string { return []string{"read", "write", "admin"} }

// ParseScopes undoes Names. It may fail with ErrRefused.
func ParseScopes(names []string) (scopes Scopes, err error) {
	for _, name := range names {
		bit := slices.Index(scopeNames(), strings.ToLower(name))
		if bit < 0 {
			return 0, Refuse("the scope %.40q is not read, write or admin", name)
		}
		scopes |= 1 << bit
	}
	return scopes, nil
}

// Names returns a word for each scope.
func (s Scopes) Names() (names []string) {
	for bit, name := range scopeNames() {
		if s&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Hash stands for a token's secret, which is never stored. A secret is 128 random
// bits, so a slow or salted hash would add nothing.
type Hash [sha256.Size]byte

// NewSecret makes a secret. Its prefix lets a scanner find one that has leaked.
func NewSecret() string { return "oct_" + rand.Text() }

// HashOf returns what the catalog knows a secret by.
func HashOf(secret string) Hash { return sha256.Sum256([]byte(secret)) }

// Token says what the bearer of a secret may do. It never changes.
type Token struct {
	Name    string
	Hash    Hash
	Scopes  Scopes
	Streams []string // names, or their beginnings followed by "*"; none means all
	Created time.Time
	Expires time.Time // zero if it never does
	Rate    float64   // requests a second on each node; 0 is no limit
}

// Has reports whether the token has all of some scopes.
func (t Token) Has(scopes Scopes) bool { return t.Scopes&Admin != 0 || t.Scopes&scopes == scopes }

// Covers reports whether the token's scopes hold for a stream.
func (t Token) Covers(stream string) bool {
	return len(t.Streams) == 0 || slices.ContainsFunc(t.Streams, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return stream == pattern || isPrefix && strings.HasPrefix(stream, prefix)
	})
}

// HasExpired reports whether the token's time is over.
func (t Token) HasExpired(now time.Time) bool { return !t.Expires.IsZero() && !now.Before(t.Expires) }

func checkTokenName(name string) error {
	if names.Check(name) != nil { // not repeated, as it may be a secret given by mistake
		return Refuse("a token's name %v", names.ErrBad)
	}
	return nil
}

func (t Token) check() error {
	const minRate = 1.0 / 86400
	switch {
	case t.Scopes == 0:
		return Refuse("a token needs a scope: read, write or admin")
	case len(t.Streams) > maxTokenStreams:
		return Refuse("%d streams are over the limit of %d in a token; name several at once, like fleet-*", len(t.Streams), maxTokenStreams)
	case t.Rate != 0 && !(minRate <= t.Rate && t.Rate <= math.MaxInt32):
		return Refuse("a rate of %v requests a second is not from one a day to %d, or 0 for no limit", t.Rate, math.MaxInt32)
	}
	for _, pattern := range t.Streams {
		if names.Check(strings.TrimSuffix(pattern, "*")) != nil {
			return Refuse("%.80q is neither a stream's name nor the beginning of one followed by *; for all streams, name none", pattern)
		}
	}
	return checkTokenName(t.Name)
}

// Guarded reports whether any member was last started with --auth. All then ask for
// tokens, so that one that lacks the flag is no way round the others.
func (v *View) Guarded() bool {
	return slices.ContainsFunc(v.Nodes, func(n Node) bool { return n.Auth && !n.Removed })
}

// Token finds a token, which may have expired.
func (v *View) Token(hash Hash) (Token, bool) { return v.tokens.Get(Token{Hash: hash}) }

// Tokens returns all tokens, by name.
func (v *View) Tokens() (all []Token) {
	for t := range v.tokens.Ascend {
		all = append(all, t)
	}
	slices.SortFunc(all, func(a, b Token) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func (v *View) tokenNamed(name string) (Token, bool) {
	for t := range v.tokens.Ascend {
		if t.Name == name {
			return t, true
		}
	}
	return Token{}, false
}

// Issuing says on what terms a token is added.
type Issuing uint8

// The terms.
const (
	IfNameIsFree Issuing = iota
	IfFirst              // only if no node has made an admin token yet
	Replacing            // as a node's admin token, in place of any that has the name
)

// IssueToken adds a token. It may fail with ErrRefused.
func (c *Catalog) IssueToken(ctx context.Context, t Token, terms Issuing) error {
	if err := t.check(); err != nil {
		return err
	}
	issue := &storedpb.IssueToken{Token: encodeToken(t), Founding: terms != IfNameIsFree, OnlyFirst: terms == IfFirst}
	return c.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_IssueToken{IssueToken: issue}})
}

func (v *View) issueToken(m *storedpb.IssueToken) error {
	t := decodeToken(m.GetToken())
	namesake, isTaken := v.tokenNamed(t.Name)
	switch {
	case isTaken && namesake.Hash == t.Hash:
		return nil
	case m.GetOnlyFirst() && v.HasFirstToken:
		return Refuse("another node has made the first token")
	case m.GetFounding():
		v.HasFirstToken = true
		v.tokens.Delete(namesake)
	case isTaken:
		return Refuse("there is a token called %q already; revoke it, or choose another name", t.Name)
	case v.tokens.Len() >= maxTokens:
		return Refuse("there are %d tokens, which is the limit; revoke some, the expired ones first", maxTokens)
	}
	v.tokens.ReplaceOrInsert(t)
	return nil
}

// RevokeToken removes a token. It may fail with ErrRefused.
func (c *Catalog) RevokeToken(ctx context.Context, name string) error {
	if err := checkTokenName(name); err != nil {
		return err
	}
	view, err := c.Current(ctx)
	if err != nil {
		return err
	}
	t, found := view.tokenNamed(name)
	if !found {
		return Refuse("there is no token called %q; `octrail admin token list` has the names", name)
	}
	entry := &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_RevokeToken{RevokeToken: &storedpb.RevokeToken{Hash: t.Hash[:]}}}
	if err := c.submit(ctx, entry); err != nil {
		return err
	}
	// A follower learns that an entry is committed with the next, or after a pause.
	_ = c.submit(ctx, entry)
	return nil
}

func (v *View) revokeToken(m *storedpb.RevokeToken) {
	v.tokens.Delete(decodeToken(&storedpb.Token{Hash: m.GetHash()}))
}

func encodeToken(t Token) *storedpb.Token {
	m := &storedpb.Token{Name: t.Name, Hash: t.Hash[:], Scopes: uint32(t.Scopes), Streams: t.Streams, Created: t.Created.UnixMicro(), Rate: t.Rate}
	if !t.Expires.IsZero() {
		m.Expires = new(t.Expires.UnixMicro())
	}
	return m
}

func decodeToken(m *storedpb.Token) Token {
	t := Token{Name: m.GetName(), Scopes: Scopes(m.GetScopes()), Streams: m.GetStreams(), Created: time.UnixMicro(m.GetCreated()).UTC(), Rate: m.GetRate()}
	copy(t.Hash[:], m.GetHash())
	if m != nil && m.Expires != nil {
		t.Expires = time.UnixMicro(m.GetExpires()).UTC()
	}
	return t
}
