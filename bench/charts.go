package main

import (
	"bytes"
	"image/color"
	"log"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const chartWidth = 600 * vg.Length(1)

// A chart has no background, so its colours are those that show on both white and black.
func ink() color.Color      { return color.RGBA{0x76, 0x7e, 0x88, 0xff} }
func faintInk() color.Color { return color.NRGBA{0x76, 0x7e, 0x88, 0x50} }

// series is a store as the charts show it. Shapes tell stores apart where colours do not.
type series struct {
	storeFigures
	colour color.Color
	shape  draw.GlyphDrawer
}

func (f *figures) series() []series {
	peers := f.peers()
	return []series{
		{named("Octrail", f.octrail), color.RGBA{0xe8, 0x59, 0x0c, 0xff}, draw.CircleGlyph{}},
		{peers[0], color.RGBA{0x2f, 0x81, 0xf7, 0xff}, draw.SquareGlyph{}},
		{peers[1], color.RGBA{0x12, 0xa0, 0x7a, 0xff}, draw.TriangleGlyph{}},
		{peers[2], color.RGBA{0xa3, 0x71, 0xf7, 0xff}, draw.CrossGlyph{}},
	}
}

// drawCharts writes INPUT-queries.svg and INPUT-loading.svg, if Octrail and a peer were measured.
func (f *figures) drawCharts(dir, input string) error {
	stores := slices.DeleteFunc(f.series(), func(s series) bool { return s.queries == nil })
	if f.octrail.queries == nil || len(stores) < 2 {
		return nil
	}
	queries, err := queriesChart(stores)
	if err != nil {
		return err
	}
	var panels []*plot.Plot
	for _, panel := range []struct {
		title string
		value func(series) float64
	}{
		{"Ingest, million points/s", func(s series) float64 { return s.ingest / 1e6 }},
		{"CSV import, million rows/s", func(s series) float64 { return s.imported / 1e6 }},
		{"Bytes a point: less is better", func(s series) float64 { return f.perPoint(s.bytes) }},
	} {
		p, err := barChart(panel.title, stores, panel.value)
		if err != nil {
			return err
		}
		panels = append(panels, p)
	}
	if err := writeSVG(filepath.Join(dir, input+"-queries.svg"), 280, queries); err != nil {
		return err
	}
	return writeSVG(filepath.Join(dir, input+"-loading.svg"), 120, panels...)
}

func restyle(styles ...*text.Style) {
	for _, s := range styles {
		s.Color, s.Font.Variant, s.Font.Size = ink(), "Sans", 11
	}
}

// newChart has a row for each name, from the top down: row i is at y = -i.
func newChart(title string, rows []string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.Title.Padding, p.BackgroundColor = title, 6, nil
	restyle(&p.Title.TextStyle, &p.Legend.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label)
	p.X.Width, p.X.Tick.Length, p.Y.Width, p.Y.Tick.Length = 0, 0, 0, 0
	var ticks plot.ConstantTicks
	for i, name := range rows {
		ticks = append(ticks, plot.Tick{Value: float64(-i), Label: name})
	}
	p.Y.Tick.Marker, p.Y.Min, p.Y.Max = ticks, 0.5-float64(len(rows)), 0.5
	return p
}

// queriesChart has marks and not bars, since its scale is logarithmic and has no zero.
func queriesChart(stores []series) (*plot.Plot, error) {
	var classes []string
	for _, c := range allClasses() {
		classes = append(classes, c.name)
	}
	p := newChart("Median latency, with each peer at its best for the class: further left is faster", classes)
	line := draw.LineStyle{Color: faintInk(), Width: 0.5}
	p.Add(&plotter.Grid{Vertical: line, Horizontal: line})
	for _, s := range stores {
		var marks plotter.XYs
		for i, name := range classes {
			if ms := s.queries[name].median; ms > 0 {
				marks = append(marks, plotter.XY{X: ms, Y: float64(-i)})
			}
		}
		scatter, err := plotter.NewScatter(marks)
		if err != nil {
			return nil, err
		}
		scatter.GlyphStyle = draw.GlyphStyle{Color: s.colour, Radius: 5, Shape: s.shape}
		p.Add(scatter)
		p.Legend.Add(s.name, scatter)
	}
	var ticks plot.ConstantTicks
	for power := math.Floor(math.Log10(p.X.Min)); power <= math.Log10(p.X.Max)+1; power++ {
		for _, ms := range []float64{math.Pow(10, power), 3 * math.Pow(10, power)} {
			ticks = append(ticks, plot.Tick{Value: ms, Label: humanize.Ftoa(ms) + " ms"})
		}
	}
	p.X.Scale, p.X.Tick.Marker, p.X.Min, p.X.Max = plot.LogScale{}, ticks, p.X.Min/1.5, p.X.Max*8 // with room for the legend
	p.Legend.Top, p.Legend.Padding = true, 4
	return p, nil
}

func barChart(title string, stores []series, value func(series) float64) (*plot.Plot, error) {
	var names []string
	for _, s := range stores {
		names = append(names, s.name)
	}
	p := newChart(title, names)
	var ends plotter.XYLabels
	for i, s := range stores {
		bar, err := plotter.NewBarChart(plotter.Values{value(s)}, 14)
		if err != nil {
			return nil, err
		}
		bar.Horizontal, bar.XMin, bar.Color, bar.LineStyle.Width = true, float64(-i), s.colour, 0
		p.Add(bar)
		ends.XYs, ends.Labels = append(ends.XYs, plotter.XY{X: value(s), Y: float64(-i)}), append(ends.Labels, number(value(s)))
	}
	labels, err := plotter.NewLabels(ends)
	if err != nil {
		return nil, err
	}
	for i := range labels.TextStyle {
		restyle(&labels.TextStyle[i])
		labels.TextStyle[i].YAlign = text.YCenter
	}
	labels.Offset.X = 4
	p.Add(labels)
	p.HideX()
	p.X.Min, p.X.Max = 0, max(p.X.Max, math.SmallestNonzeroFloat32)
	return p, nil
}

// fontFamily is the one that the library measures text in, which few readers have. Arial has its widths.
var fontFamily = regexp.MustCompile(`font-family:[^;]*;font-variant:[^;]*;font-weight:[^;]*;font-style:[^;]*`)

// writeSVG draws charts side by side.
func writeSVG(path string, height vg.Length, charts ...*plot.Plot) error {
	canvas := vgsvg.New(chartWidth, height)
	tiles := draw.Tiles{Rows: 1, Cols: len(charts), PadX: 16, PadTop: 4, PadBottom: 4, PadLeft: 4, PadRight: 8}
	for i, p := range charts {
		p.Draw(tiles.At(draw.New(canvas), i, 0))
	}
	var svg bytes.Buffer
	if _, err := canvas.WriteTo(&svg); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	log.Printf("drawing %s", path)
	return os.WriteFile(path, fontFamily.ReplaceAll(svg.Bytes(), []byte("font-family:Arial,Liberation Sans,sans-serif")), 0o644)
}
