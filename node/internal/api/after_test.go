package api

import (
	"testing"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

func TestATokenThatIsCutShortIsRefused(t *testing.T) {
	last := new(point.Batch)
	last.AppendFixed("é", point.MinTime, -geo.MaxLon, -1)
	token := encodeAfter(last)
	if got, err := decodeAfter(token); err != nil || point.Compare(got, 0, last, 0) != 0 {
		t.Fatal(got, err)
	}
	for end := 1; end < len(token); end++ {
		if _, err := decodeAfter(token[:end]); err == nil {
			t.Errorf("%q passes for %q", token[:end], token)
		}
	}
}

func FuzzDecodeAfter(f *testing.F) {
	last := new(point.Batch)
	last.AppendFixed("a", 1, 2, 3)
	f.Add(encodeAfter(last))
	f.Fuzz(func(t *testing.T, token string) {
		if last, err := decodeAfter(token); err == nil && last != nil {
			if again, err := decodeAfter(encodeAfter(last)); err != nil || point.Compare(last, 0, again, 0) != 0 {
				t.Errorf("%q does not come back: %v", token, err)
			}
		}
	})
}
