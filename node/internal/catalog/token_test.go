package catalog

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/internal/vfs/memfs"
)

func TestATokenCoversItsNamesAndPrefixes(t *testing.T) {
	token := Token{Streams: []string{"ships", "bus-*"}}
	for stream, want := range map[string]bool{"ships": true, "ships2": false, "ship": false, "bus-": true, "bus-7": true, "bus": false, "": false} {
		if token.Covers(stream) != want {
			t.Errorf("%q: want %v", stream, want)
		}
	}
}

func TestTokensAreCheckedKeptAndRevoked(t *testing.T) {
	c := open(t, memfs.New(), new(flakyGroup))
	good := Token{
		Name: "good", Hash: HashOf("secret"), Scopes: Read | Write, Streams: []string{"bus-*"}, Rate: 0.5,
		Created: time.UnixMicro(1).UTC(), Expires: time.UnixMicro(0).UTC(),
	}
	must(0, errors.Join(c.IssueToken(t.Context(), good, IfNameIsFree), c.IssueToken(t.Context(), good, IfNameIsFree)))
	for want, change := range map[string]func(*Token){
		"already":        func(t *Token) { t.Hash = HashOf("another") },
		"a token's name": func(t *Token) { t.Name = NewSecret() },
		"needs a scope":  func(t *Token) { t.Scopes = 0 },
		`"*" is neither`: func(t *Token) { t.Streams = []string{"*"} },
		"limit of 64":    func(t *Token) { t.Streams = slices.Repeat([]string{"s"}, 65) },
		"a rate of -1":   func(t *Token) { t.Rate = -1 },
		"a rate of NaN":  func(t *Token) { t.Rate = math.NaN() },
	} {
		bad := good
		change(&bad)
		if err := c.IssueToken(t.Context(), bad, IfNameIsFree); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "oct_") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	before := c.View()
	if got := decodeView(encodeView(before)).Tokens(); !reflect.DeepEqual(got, []Token{good}) {
		t.Errorf("a snapshot keeps %+v", got)
	}
	must(0, c.RevokeToken(t.Context(), "good"))
	if err := c.RevokeToken(t.Context(), "good"); !strings.Contains(fmt.Sprint(err), "no token called") || len(before.Tokens()) != 1 {
		t.Errorf("got %v, and the earlier view has %v", err, before.Tokens())
	}
}

func TestOnlyOneNodeMakesTheFirstTokenEvenIfThatIsRevoked(t *testing.T) {
	c := open(t, memfs.New(), new(flakyGroup))
	admin := func(secret string) Token { return Token{Name: "admin", Hash: HashOf(secret), Scopes: Admin} }
	must(0, errors.Join(c.IssueToken(t.Context(), admin("a"), IfFirst), c.RevokeToken(t.Context(), "admin")))
	if err := c.IssueToken(t.Context(), admin("b"), IfFirst); !errors.Is(err, ErrRefused) || !decodeView(encodeView(c.View())).HasFirstToken {
		t.Errorf("got %v", err)
	}
}
