package web

import (
	"net/http"
	"strings"
	"testing"

	"github.com/octrail/octrail/internal/importer"
)

func TestAnUploadThatIsTooLargeToSpoolIsToldFromABadOne(t *testing.T) {
	const limit = 100
	for size, want := range map[int]int{limit: http.StatusBadRequest, limit + 1: http.StatusRequestEntityTooLarge} {
		im, err := importer.New(importer.Options{TempDir: t.TempDir(), MaxTempBytes: limit})
		if err != nil {
			t.Fatal(err)
		}
		u := upload{importer: im, body: strings.NewReader("PAR1" + strings.Repeat("x", size-4))}
		if _, err := u.run(t.Context(), new(importer.DryRun)); statusOf(err) != want {
			t.Errorf("%d bytes: got %d %v, want %d", size, statusOf(err), err, want)
		}
	}
}
