package importer

import (
	"archive/tar"
	"archive/zip"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func must(tb testing.TB, errs ...error) {
	tb.Helper()
	if err := errors.Join(errs...); err != nil {
		tb.Fatal(err)
	}
}

func write(w io.Writer, text string) error {
	_, err := io.WriteString(w, text)
	return err
}

func gzipped(tb testing.TB, text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	must(tb, write(w, text), w.Close())
	return out.String()
}

func zstdOf(tb testing.TB, text string) string {
	var out strings.Builder
	w, err := zstd.NewWriter(&out)
	must(tb, err, write(w, text), w.Close())
	return out.String()
}

func zipped(tb testing.TB, namesAndTexts ...string) string {
	var out strings.Builder
	w := zip.NewWriter(&out)
	for file := range slices.Chunk(namesAndTexts, 2) {
		member, err := w.Create(file[0])
		must(tb, err, write(member, file[1]))
	}
	must(tb, w.Close())
	return out.String()
}

func tarred(tb testing.TB, name, text string) string {
	var out strings.Builder
	w := tar.NewWriter(&out)
	must(tb, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(text))}), write(w, text), w.Close())
	return out.String()
}

func TestPackedFilesAreReadFromDiskAndPipeAndNeverPassWhenCut(t *testing.T) {
	fixes := parquetOf(t, []fix{{"a", 1704067200, 1, 2}, {"b", 1704153600, 3, 4}})
	for name, file := range map[string]string{
		"gzip":           gzipped(t, head+rowA) + gzipped(t, rowB),
		"zstd":           zstdOf(t, "["+recordA+","+recordB+"]"),
		"zip":            zipped(t, "d/2.json.gz", gzipped(t, recordB), "d/", "", "d/1.csv", head+rowA, "__MACOSX/d/x", "\x00", "d/.x", "\x00"),
		"zip in zip":     zipped(t, "inner.zip", zipped(t, "f.parquet", fixes)),
		"tar":            gzipped(t, tarred(t, "./f.csv", head+rowA+rowB)),
		"Parquet":        fixes,
		"packed Parquet": zstdOf(t, fixes),
	} {
		t.Run(name, func(t *testing.T) {
			importText(t, Options{}, file).want(t, pointA, pointB)
			new(outcome).run(t.Context(), Options{}, strings.NewReader(file), "-").want(t, pointA, pointB)
			importText(t, Options{}, file[:len(file)-5]).wantError(t, "f:", "cut short")
		})
	}
}

func TestIncludeAndIDsGoThroughArchives(t *testing.T) {
	const rows = "time,lon,lat\n2024-01-01,1,2\n"
	writeFiles(t, "in/x.zip", zipped(t, "README", "Read me", "007/a.csv.gz", gzipped(t, rows)), "in/_SUCCESS", "?", "y.zip", zipped(t, "a", rows))
	importPaths(t, Options{Include: []string{"*.csv"}, IDFrom: "file"}, "in").want(t, pointA)
	importPaths(t, Options{Include: []string{"*.csv"}, IDFrom: "dir"}, "in").want(t, "007 2024-01-01T00:00:00Z 1 2")
	importPaths(t, Options{Include: []string{"*.zip"}, IDFrom: "file"}, "y.zip").want(t, pointA)
	importPaths(t, Options{IDFrom: "file"}, "in").wantError(t, "in/x.zip/README", "--include")
}

func TestArchivesPastALimitAreRefused(t *testing.T) {
	var claims strings.Builder
	w := zip.NewWriter(&claims)
	_, err := w.CreateRaw(&zip.FileHeader{Name: "big.csv", Method: zip.Deflate, UncompressedSize64: 1 << 40})
	must(t, err, w.Close())
	importText(t, Options{}, claims.String()).wantError(t, "f/big.csv", "1,000 times")

	comments := zstdOf(t, "# "+strings.Repeat(" ", 1<<20)+"\n")
	importText(t, Options{}, zstdOf(t, head)+strings.Repeat(comments, 1000)).wantError(t, "f:", "1,000 times")

	nested := head + rowA
	for range maxLayers + 1 {
		nested = gzipped(t, nested)
	}
	importText(t, Options{}, nested).wantError(t, "f:", "6 deep")
	importText(t, Options{}, zipped(t, "[Content_Types].xml", "")).wantError(t, "spreadsheet")
	new(outcome).run(t.Context(), Options{MaxTempBytes: 10}, strings.NewReader(zipped(t, "a", head)), "-").wantError(t, "limit of 10 bytes")
}
