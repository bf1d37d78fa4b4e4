package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"html"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// findClickHouse returns the program named or, given "", one in PATH or where Debian puts it.
func findClickHouse(program string) (path string, err error) {
	names := []string{program}
	if program == "" {
		names = []string{"clickhouse-server", "clickhouse", "/usr/sbin/clickhouse-server"}
	}
	for _, name := range names {
		found, lookErr := exec.LookPath(name)
		if lookErr == nil {
			return filepath.Abs(found)
		}
		err = cmp.Or(err, lookErr)
	}
	return "", err
}

// clickHouseConfig has only what both version 18 and current ones know. It is for one client
// whose data fits in memory, so columns are kept there uncompressed.
const clickHouseConfig = `<yandex>
  <listen_host>127.0.0.1</listen_host>
  <tcp_port>%d</tcp_port>
  <path>%s/</path>
  <timezone>UTC</timezone>
  <logger><level>warning</level><console>1</console></logger>
  <send_crash_reports><enabled>false</enabled></send_crash_reports>
  <mark_cache_size>5368709120</mark_cache_size>
  <uncompressed_cache_size>%d</uncompressed_cache_size>
  <merge_tree>
    <parts_to_delay_insert>100000</parts_to_delay_insert>
    <parts_to_throw_insert>100000</parts_to_throw_insert>
  </merge_tree>
  <users><default>
    <password>%s</password>
    <networks><ip>127.0.0.1</ip></networks>
    <profile>default</profile>
    <quota>default</quota>
  </default></users>
  <quotas><default/></quotas>
  <profiles><default>
    <max_threads>%d</max_threads>
    <log_queries>0</log_queries>
    <use_uncompressed_cache>1</use_uncompressed_cache>
    <merge_tree_max_rows_to_use_cache>1000000000</merge_tree_max_rows_to_use_cache>
    <allow_experimental_low_cardinality_type>1</allow_experimental_low_cardinality_type>
  </default></profiles>
</yandex>
`

// serveClickHouse runs a server on loopback, with its settings and data in an empty directory, for the length of use.
func serveClickHouse(ctx context.Context, program, dir string, use func(*chConn) error) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	addr, password, file := free.Addr().(*net.TCPAddr), rand.Text(), filepath.Join(dir, "config.xml")
	config := fmt.Sprintf(clickHouseConfig, addr.Port, html.EscapeString(dir), int64(machineMiB()/4)<<20, password, runtime.NumCPU())
	if err := errors.Join(free.Close(), os.WriteFile(file, []byte(config), 0o600)); err != nil {
		return err
	}
	command := func(ctx context.Context) *exec.Cmd {
		args := []string{"--config-file=" + file}
		if filepath.Base(program) == "clickhouse" {
			args = append([]string{"server"}, args...)
		}
		cmd := exec.CommandContext(ctx, program, args...)
		// With a watchdog, the server would be a child of the process that is killed.
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "CLICKHOUSE_WATCHDOG_ENABLE=0")
		return cmd
	}
	var conn *chConn
	connect := func(ctx context.Context) (err error) {
		conn, err = dialClickHouse(ctx, addr.String(), password)
		return err
	}
	return servePeer(ctx, command, connect, func() error {
		defer conn.Close()
		return use(conn)
	})
}
