package importer

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var decimalSyntax = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func checkDecimal(t *testing.T, text string) {
	t.Helper()
	want, err := strconv.ParseFloat(text, 64)
	wantOK := err == nil && decimalSyntax.MatchString(text)
	for mark, text := range map[byte]string{'.': text, ',': strings.NewReplacer(".", ",", ",", ".").Replace(text)} {
		if got, ok := parseDecimal(text, mark); ok != wantOK || ok && math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%q: got %v, %v; want %v, %v", text, got, ok, want, wantOK)
		}
	}
}

func TestDecimalsAreReadToTheSameBitsAsByStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		checkDecimal(t, strconv.FormatFloat(360*random.Float64()-180, 'f', random.IntN(18), 64))
	}
}

func FuzzDecimalAgreesWithStrconv(f *testing.F) {
	for _, seed := range []string{"116.35203", "-0", "-.5", "5.", ".", "-", "1.2.3", "1,5", "+1e-3", "0x1p2", "1_0", "inf", ".123456789012345", "9007199254740993"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.Contains(text, "−") {
			checkDecimal(t, text)
		}
		if v, ok := parseNumber(text, '.'); ok {
			if want, _ := parseDecimal(text, '.'); v.Float() != want {
				t.Errorf("%q as an attribute: got %v, want %v", text, v, want)
			}
		}
	})
}
