// Package browser drives headless Chromium for the console's tests. The browser
// can resolve no name and uses no proxy, so nothing that a test does leaves loopback.
package browser

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"iter"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const (
	// patience turns a hang into a failure that says what was awaited.
	patience  = time.Minute
	lookEvery = 50 * time.Millisecond
)

// Page is a tab. Its methods fail the test if they cannot do what they are asked.
type Page struct {
	t       *testing.T
	ctx     context.Context
	message func() (chromedp.ConsoleMessage, error, bool)
}

// Start returns the tab of a new browser, which ends with the test. It skips the test if there is no Chromium.
func Start(t *testing.T) *Page {
	t.Helper()
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	found := slices.IndexFunc(names, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
	if found < 0 {
		Skip(t, "Chromium is not on PATH")
	}
	// chromedp turns the sandbox off only for root, who cannot have it.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(names[found]), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("use-angle", "swiftshader"), chromedp.Flag("enable-unsafe-swiftshader", true))
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	message, stopMessages := iter.Pull2(chromedp.Console(ctx))
	t.Cleanup(func() {
		closeTab()
		stopMessages()
	})
	p := &Page{t, ctx, message}
	p.do(chromedp.EmulateViewport(900, 640))
	return p
}

// Skip says why a test of the console is skipped.
func Skip(t *testing.T, why string) {
	t.Helper()
	t.Skipf("the console is not tested in a browser: %s", why)
}

func run[T any](p *Page, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func must[T any](p *Page, action chromedp.Action[T]) T {
	p.t.Helper()
	result, err := run(p, action)
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}

func (p *Page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	must(p, chromedp.Steps(steps...))
}

// Open loads a page afresh.
func (p *Page) Open(url string) {
	p.t.Helper()
	p.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// Click clicks an element, once it shows.
func (p *Page) Click(selector string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

// ClickAt clicks a place in the window.
func (p *Page) ClickAt(at image.Point) {
	p.t.Helper()
	p.do(chromedp.MouseClickXY(float64(at.X), float64(at.Y)))
}

// Drag drags the mouse across the window.
func (p *Page) Drag(from, to image.Point) {
	p.t.Helper()
	p.do(chromedp.DragAndDropXY(float64(from.X), float64(from.Y), float64(to.X), float64(to.Y), 2))
}

// Enter puts text in a field, in place of what it had, and presses Enter.
func (p *Page) Enter(selector, text string) {
	p.t.Helper()
	field := chromedp.CSS(selector)
	p.do(chromedp.WaitVisible(field), chromedp.SetValue(field, text), chromedp.SendKeys(field, "\r"))
}

// Choose gives a file to a file input.
func (p *Page) Choose(selector, path string) {
	p.t.Helper()
	p.do(chromedp.SetUploadFiles(chromedp.CSS(selector), []string{path}))
}

// String returns the value of an expression, as text.
func (p *Page) String(expression string) string {
	p.t.Helper()
	return must(p, chromedp.Evaluate[string]("String("+expression+")"))
}

// Bounds returns where an element is in the window.
func (p *Page) Bounds(selector string) image.Rectangle {
	p.t.Helper()
	r := must(p, chromedp.Evaluate[[4]int]("(r => [r.left, r.top, r.right, r.bottom].map(Math.round))("+element(selector)+".getBoundingClientRect())"))
	return image.Rect(r[0], r[1], r[2], r[3])
}

// Until waits for a condition, and fails with what the page says.
func (p *Page) Until(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(lookEvery) {
		if time.Now().After(deadline) {
			p.t.Fatalf("waited in vain for %s\nthe page says:\n%s\nits errors: %q", what, p.String("document.body.innerText"), p.Errors())
		}
	}
}

// Wait waits for an expression to be true. The page may be loading meanwhile.
func (p *Page) Wait(expression string) {
	p.t.Helper()
	p.Until(expression, func() bool {
		holds, err := run(p, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return err == nil && holds
	})
}

// Shows waits for an element to be displayed, with some whole words in it.
func (p *Page) Shows(selector, words string) {
	p.t.Helper()
	p.Wait(fmt.Sprintf("%[1]s.checkVisibility() && ` ${%[1]s.innerText} `.replace(/\\s+/g, ' ').includes(%[2]s)", element(selector), literal(" "+words+" ")))
}

// Screenshot returns what the window shows.
func (p *Page) Screenshot() image.Image {
	p.t.Helper()
	shot, err := png.Decode(bytes.NewReader(must(p, chromedp.CaptureScreenshot())))
	if err != nil {
		p.t.Fatal(err)
	}
	return shot
}

// Errors returns the errors and exceptions in the browser's console since it was last called.
func (p *Page) Errors() (texts []string) {
	p.t.Helper()
	const mark = "no more errors"
	p.String("console.debug(" + literal(mark) + ")")
	for {
		m, err, ok := p.message()
		switch {
		case !ok || err != nil:
			p.t.Fatal("reading the browser's console:", err)
		case m.Text == mark:
			return texts
		case m.Type == "error" || m.IsException():
			texts = append(texts, m.Text)
		}
	}
}

func element(selector string) string { return "document.querySelector(" + literal(selector) + ")" }

func literal(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted)
}
