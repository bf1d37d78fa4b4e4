package params_test

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/octrail/octrail/internal/params"
)

// holding is an environment in which every file has the given text.
func holding(text string) params.Environment {
	return params.Environment{Open: func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }}
}

func TestAFileOfIDsIsReadHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{"007\na b,c", "\ufeffa b,c\r\n\r\n 007 \r\n007\r\n", "\xff\xfe0\x000\x007\x00\n\x00a\x00 \x00b\x00,\x00c\x00"} {
		if sel, err := (params.Values{"ids": {"f"}}).Selection(holding(text)); err != nil || !slices.Equal(sel.IDs, []string{"007", "a b,c"}) {
			t.Errorf("%q: got %q, %v", text, sel.IDs, err)
		}
	}
}

func TestABadFileOfIDsNeverMeansEverything(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "--ids: f: the file has no ids",
		"\n \n":                            "no ids",
		"a\n\xe9":                          "line 2",
		"a\n\n" + strings.Repeat("x", 257): "line 3",
		strings.Repeat("x", 1<<17):         "line 1",
		strings.Repeat(strings.Repeat("x", 255)+"\n", 1<<16): "16 MiB",
	} {
		if _, err := (params.Values{"ids": {"f"}}).Selection(holding(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

func TestIDAndIDsMustBothHold(t *testing.T) {
	env, note := holding("a\nb\n"), ""
	env.Note = func(text string) { note += text }
	sel, err := params.Values{"ids": {"f"}, "id": {"b", "c"}}.Selection(env)
	if err != nil || !slices.Equal(sel.IDs, []string{"b"}) || !strings.Contains(note, `"c" is left out`) {
		t.Errorf("got %q, %v and the note %q", sel.IDs, err, note)
	}
	if _, err := (params.Values{"ids": {"f"}, "id": {"c"}}).Selection(env); err == nil || !strings.Contains(err.Error(), "no id in common") {
		t.Errorf("got %v", err)
	}
}

func FuzzIDs(f *testing.F) {
	f.Add("\ufeffa\r\n\r\n b")
	f.Fuzz(func(t *testing.T, text string) {
		if sel, err := (params.Values{"ids": {"f"}}).Selection(holding(text)); err == nil && len(sel.IDs) == 0 {
			t.Fatal("the file selects every object")
		}
	})
}
