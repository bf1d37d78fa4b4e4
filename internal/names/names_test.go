package names

import (
	"strings"
	"testing"
)

func TestNamesOfStreams(t *testing.T) {
	for name, ok := range map[string]bool{
		"a": true, "0.a_b-c": true, strings.Repeat("x", 64): true,
		"": false, "_a": false, ".": false, "A": false, "a/b": false, "é": false, strings.Repeat("x", 65): false,
	} {
		if err := Check(name); (err == nil) != ok {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
