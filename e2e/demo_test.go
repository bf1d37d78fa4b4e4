package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestTheDemoShowsCommandsThatWorkAndCleansUp(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	demo := exec.CommandContext(t.Context(), binary, "demo", "--keep")
	demo.Env, demo.Stderr = append(os.Environ(), "TMPDIR="+temp), t.Output()
	stdout, err := demo.StdoutPipe()
	must(t, err)
	must(t, demo.Start())

	var addr, console string
	var commands [][]string
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		line := strings.TrimLeft(lines.Text(), "$ ")
		if value, found := strings.CutPrefix(line, "export OCTRAIL_ADDR="); found {
			addr = value
		}
		if strings.HasPrefix(line, "http://") {
			console = line
		}
		if command, found := strings.CutPrefix(line, "octrail "); found {
			commands = append(commands, words(command))
		}
		if strings.HasPrefix(line, "octrail admin") { // the last thing it prints
			break
		}
	}
	if addr == "" {
		t.Fatal("the demo gave no address:", demo.Wait())
	}
	for _, args := range commands {
		if o := octrail(t, "", append(args, "--addr", addr)...); o.status != 0 || o.stdout == "" {
			t.Errorf("octrail %q: %v", args, o)
		}
	}
	page, err := http.Get(console)
	must(t, err)
	if must(t, page.Body.Close()); page.StatusCode != http.StatusOK {
		t.Errorf("%s: %s", console, page.Status)
	}
	eventually(t, func() error {
		if o := octrail(t, "", words("query fleet --from 2024-03-04T10:00:05Z --count --addr "+addr)...); o.status != 0 || o.stdout == "0\n" {
			return fmt.Errorf("the fleet has not driven on past its morning: %v", o)
		}
		return nil
	})

	must(t, demo.Process.Signal(os.Interrupt))
	must(t, demo.Wait())
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v behind (error %v)", left, err)
	}
}
