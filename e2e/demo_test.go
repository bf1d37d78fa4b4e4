package e2e

import (
	"bufio"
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

	var addr string
	var commands [][]string
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		line := strings.TrimLeft(lines.Text(), "$ ")
		if value, found := strings.CutPrefix(line, "export OCTRAIL_ADDR="); found {
			addr = value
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

	must(t, demo.Process.Signal(os.Interrupt))
	must(t, demo.Wait())
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v behind (error %v)", left, err)
	}
}
