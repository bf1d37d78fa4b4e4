package console

import (
	"crypto/sha512"
	"encoding/base64"
	"io/fs"
	"path"
)

// cdn serves the files of npm packages, unchanged, under /npm/.
const cdn = "https://cdn.jsdelivr.net"

// The versions in package-lock.json.
const (
	mapLibre   = "maplibre-gl@6.23.1"
	worldAtlas = "world-atlas@2.0.2"
)

// A library is a file of an npm package. fetch-libraries.sh lists them too.
type library struct{ pkg, file, integrity string }

func libraries() []library {
	return []library{
		{mapLibre, "dist/maplibre-gl.mjs", "sha384-5JKYOf952FMbke/L/yT2gDmThpALZY9TcxlRgcdksJ1g0GtVdCIq46Jn7EqDZqmY"},
		{mapLibre, "dist/maplibre-gl-worker.mjs", "sha384-MJFPzhRoR8RQY3I/RZGnXEirJ79TFbwW2imAqN2rAevm/S8dHKh4Qn8kVMsSpFIE"},
		{mapLibre, "dist/maplibre-gl.css", "sha384-0VSxjfmKF/t6E4OLAwRKd90fl8AF2H9tSH2JdL/wZEGOZ02aH7SJvhJj29HLYGS8"},
		{worldAtlas, "countries-50m.json", "sha384-Aw4s9pX1PTPntIYkZ/qV9IYiF5Gv8eTl6Dd/TT56zfO1Wwd+owFwYUuuXNUMrWkc"},
		{worldAtlas, "countries-10m.json", "sha384-86ydyMoiGgbfzePhviVUQRxGHBRgX2NsExlwHhu3xjVY3WAu5/KICCdwX96EkGyU"},
	}
}

func (l library) name() string { return path.Base(l.file) }

func integrityOf(content []byte) string {
	sum := sha512.Sum384(content)
	return "sha384-" + base64.StdEncoding.EncodeToString(sum[:])
}

// hasLibraries goes by content, since a clone may hold those of an older commit.
func hasLibraries(files fs.FS) bool {
	for _, l := range libraries() {
		if content, err := fs.ReadFile(files, "libraries/"+l.name()); err != nil || integrityOf(content) != l.integrity {
			return false
		}
	}
	return true
}
