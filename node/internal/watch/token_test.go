package watch

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"reflect"
	"testing"

	"github.com/octrail/octrail/internal/envelope"
)

func someToken() token {
	t := token{cluster: 0xfeed, stream: 19, cursor: cursor{known: 4, places: []place{{1, 300}, {3, 0}}}}
	t.setHistoryFrom(-5)
	return t
}

func TestATokenIsReadBackOnlyIfItIsUnchanged(t *testing.T) {
	want := someToken()
	text := want.String()
	if got, err := parseToken(text); err != nil || !reflect.DeepEqual(got, want) || got.historyFrom() != -5 {
		t.Errorf("got %+v and %v", got, err)
	}
	for i := range text {
		for _, changed := range []string{text[:i], text[:i] + string(text[i]^1) + text[i+1:], text[:i] + "\n" + text[i:]} {
			if _, err := parseToken(changed); !errors.Is(err, ErrBadToken) {
				t.Errorf("%q: got %v", changed, err)
			}
		}
	}
}

func TestCursorsKnowFinishedGroupsFromNewOnes(t *testing.T) {
	older, newer := cursor{known: 2, places: []place{{1, 9}, {2, 5}}}, someToken().cursor
	if want := (cursor{known: 4, places: []place{{1, 300}, {3, 0}}}); !older.max(newer).equal(want) || !newer.max(older).equal(want) {
		t.Errorf("got %v", older.max(newer))
	}
	if newer.index(2) != finished || newer.index(5) != 0 || newer.with(1, finished).index(1) != finished || newer.index(1) != 300 {
		t.Errorf("got %v", newer)
	}
}

// The fuzzer's bytes get a good checksum, or few would reach the fields.
func FuzzParseToken(f *testing.F) {
	seed := must(base64.RawURLEncoding.DecodeString(someToken().String()))
	f.Add(seed[:len(seed)-envelope.ChecksumBytes])
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, text := range []string{string(data), base64.RawURLEncoding.EncodeToString(binary.LittleEndian.AppendUint32(data[:len(data):len(data)], envelope.Checksum(data)))} {
			parsed, err := parseToken(text)
			if err != nil && !errors.Is(err, ErrBadToken) || err == nil && parsed.String() != text {
				t.Fatalf("%q: got %+v and %v", text, parsed, err)
			}
			for _, p := range parsed.places {
				if parsed.index(p.group) != p.index || p.group > parsed.known {
					t.Fatalf("%q: got %+v", text, parsed)
				}
			}
		}
	})
}
