package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// postgres is a PostgreSQL server of the benchmark's own. It listens only on a
// Unix socket in dir, which no other user can enter.
type postgres struct {
	initdb, server string // the programs
	dir            string
	owner          *syscall.Credential // nil: this process's user
}

// findPostgres looks for the programs in a directory or, given "", in PATH.
func findPostgres(bin string) (*postgres, error) {
	find := func(name string) (string, error) {
		if bin == "" {
			return exec.LookPath(name)
		}
		path, err := filepath.Abs(filepath.Join(bin, name))
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
	initdb, initdbErr := find("initdb")
	server, serverErr := find("postgres")
	return &postgres{initdb: initdb, server: server}, cmp.Or(initdbErr, serverErr)
}

// serve makes a database in an empty directory, and runs the server for the length of use.
func (p *postgres) serve(ctx context.Context, dir string, use func() error) error {
	if err := p.take(dir); err != nil {
		return err
	}
	data := filepath.Join(p.dir, "data")
	output, err := p.command(ctx, p.initdb, "-D", data, "-U", "bench", "--auth=trust", "--no-sync", "--locale=C", "--encoding=UTF8").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}

	args := []string{"-D", data, "-k", p.dir, "-p", "5432"}
	for _, setting := range postgresSettings() {
		args = append(args, "-c", setting)
	}
	return servePeer(ctx, func(ctx context.Context) *exec.Cmd { return p.command(ctx, p.server, args...) }, p.ping, use)
}

// take hands the directory to the user nobody if this is root, whom PostgreSQL refuses.
// The directory above must be the benchmark's own too.
func (p *postgres) take(dir string) (err error) {
	if p.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := os.Chmod(dir, 0o700); err != nil || os.Geteuid() != 0 {
		return err
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return fmt.Errorf("PostgreSQL does not run as root: %w", err)
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return errors.Join(os.Chmod(filepath.Dir(p.dir), 0o711), os.Chown(dir, uid, gid))
}

func (p *postgres) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	// SIGQUIT ends the server's own children too, and writes no checkpoint.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
	return cmd
}

// postgresSettings are for one client whose data fits in memory.
func postgresSettings() []string {
	memoryMiB := machineMiB()
	return []string{
		"listen_addresses=", "max_connections=10",
		"max_locks_per_transaction=4096", // each partition and each of its indexes takes one
		fmt.Sprintf("shared_buffers=%dMB", memoryMiB/4), fmt.Sprintf("effective_cache_size=%dMB", memoryMiB*3/4),
		fmt.Sprintf("maintenance_work_mem=%dMB", min(memoryMiB/16, 2047)), "work_mem=256MB", "random_page_cost=1.1",
		fmt.Sprint("max_parallel_workers_per_gather=", runtime.NumCPU()),
		"jit=off", // compiling for every partition takes longer than the query
		"wal_level=minimal", "max_wal_senders=0", "max_wal_size=8GB", "checkpoint_timeout=1h", "autovacuum=off",
	}
}

func (p *postgres) ping(ctx context.Context) error {
	conn, err := p.connect(ctx, "auto")
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

// connect returns a connection that prepares each statement once, and takes results in binary.
func (p *postgres) connect(ctx context.Context, planCacheMode string) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig("host=/ port=5432 user=bench dbname=postgres sslmode=disable")
	if err != nil {
		return nil, err
	}
	config.Host, config.RuntimeParams = p.dir, map[string]string{"plan_cache_mode": planCacheMode}
	return pgx.ConnectConfig(ctx, config)
}
