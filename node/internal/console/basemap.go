package console

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Basemap is raster tiles to draw under the data. Their server learns where users look.
type Basemap struct {
	URL    string `json:"url"`    // with {z}, {x} and {y}; empty for none
	Credit string `json:"credit"` // text
}

// tileOrigin matches no more than a Content-Security-Policy can name.
var tileOrigin = regexp.MustCompile(`^(https?://[a-zA-Z0-9.-]+(?::\d+)?)/`)

// Check returns what is wrong with a basemap, if anything.
func (b Basemap) Check() error {
	has := func(part string) bool { return strings.Contains(b.URL, part) }
	switch {
	case b.URL == "" && b.Credit != "":
		return errors.New("--basemap-credit needs --basemap")
	case b.URL != "" && (b.origin() == "" || !has("{z}") || !has("{x}") || !has("{y}")):
		return fmt.Errorf("--basemap %.200q is not the URL of raster tiles on one host, like https://tiles.example.com/{z}/{x}/{y}.png", b.URL)
	}
	return nil
}

func (b Basemap) origin() string {
	if match := tileOrigin.FindStringSubmatch(b.URL); match != nil {
		return match[1]
	}
	return ""
}
