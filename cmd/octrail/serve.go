package main

import (
	"errors"
	"math"
	"net/url"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/node"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve --data DIR",
		Short: "Run a server",
		Long: "Run a server until SIGTERM or Ctrl-C. It logs to stderr.\n\n" +
			"A flag that is left out is taken from its variable, such as OCTRAIL_TLS_CERT for --tls-cert, or else from the --config file.",
		Example: "  octrail serve --data ./store\n  octrail serve --data ./second --listen 127.0.0.1:7430 --join 127.0.0.1:7420",
		Args:    arguments(),
	}
	config := node.Config{Memory: node.DefaultMemory}
	addServeFlags(cmd.Flags(), &config)
	addSecurityFlags(cmd.Flags(), &config)
	logging := addLogFlags(cmd.Flags())
	addLimitFlags(cmd.Flags(), &config)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := fillFlags(cmd.Flags()); err != nil {
			return usageError{err}
		}
		if config.Listen == "" {
			return usagef("--listen names no address")
		}
		if cmd.Flags().Changed("replicas") && config.Replicas == 0 {
			return usagef("--replicas 0 would keep nothing; give 1 or more")
		}
		config.Logger = logging.newLogger(cmd.ErrOrStderr())
		return serve(cmd, config)
	}
	return cmd
}

func addServeFlags(flags *pflag.FlagSet, config *node.Config) {
	flags.String(configFlag, "", "read settings from the TOML `FILE`, whose keys are these flags' names")
	flags.StringVar(&config.Dir, "data", "", "keep the store in `DIR`, which is made if need be")
	flags.StringVar(&config.Listen, "listen", client.DefaultAddr, "serve gRPC at `HOST:PORT`; port 0 picks a free one")
	flags.StringVar(&config.HTTP, "http", "", "serve HTTP at `HOST:PORT` (default the port after --listen)")
	flags.StringVar(&config.Basemap, "basemap", "", "draw the console's map on the raster tiles at `URL`, with {z}, {x} and {y}")
	flags.StringVar(&config.BasemapCredit, "basemap-credit", "", "credit those tiles with `TEXT`")
	flags.StringVar(&config.Peer, "peer", "", "take other nodes' traffic at `HOST:PORT` (default two ports after --listen)")
	flags.StringVar(&config.Gossip, "gossip", "", "gossip at `HOST:PORT`, TCP and UDP (default three ports after --listen)")
	flags.StringVar(&config.Advertise, "advertise", "", "tell other nodes to reach this one at `HOST` (default that of --listen)")
	flags.Func("join", "join the cluster of the nodes that listen at `HOST:PORT,...`", appendList(&config.Join))
	flags.Func("roles", "do only some of `ingest,storage,coordinator` (default as at the last start, or all)", appendList(&config.Roles))
	flags.IntVar(&config.Replicas, "replicas", 0, "keep `N` copies of the data; the first node decides (default 3)")
	flags.Func("replace-after", "rebuild a node's replicas elsewhere once it has been down for `D` (default 10m)", intoDuration(&config.ReplaceAfter))
	flags.BoolVar(&config.NoRebalance, "no-rebalance", false, "leave subdomains where they are, unless an operator asks")
	flags.StringVar(&config.Name, "name", "", "call this node `N` (default its last name, or the host's and its port)")
	flags.StringVar(&config.Zone, "zone", "", "say that this node is in zone `Z`, such as a rack or a site")
	flags.Func("memory", "stay near `SIZE` of memory, like 256MiB or 8GiB (default 1GiB)", func(text string) error {
		size, err := humanize.ParseBytes(text)
		if err != nil || size == 0 || size > math.MaxInt64 {
			return errors.New("want a size like 256MiB or 8GiB")
		}
		config.Memory = int64(size)
		return nil
	})
}

func addSecurityFlags(flags *pflag.FlagSet, config *node.Config) {
	flags.StringVar(&config.TLSCert, "tls-cert", "", "use TLS on every port, with the certificate in `FILE`")
	flags.StringVar(&config.TLSKey, "tls-key", "", "read the certificate's key from `FILE`")
	flags.StringVar(&config.TLSCA, "tls-ca", "", "take for a node whoever has a certificate from the authority in `FILE`")
	flags.StringVar(&config.GossipKey, "gossip-key", "", "encrypt gossip with the key in `FILE`")
	flags.BoolVar(&config.Auth, "auth", false, "ask every caller for a token; the first is written to admin.token in the data directory")
	flags.BoolVar(&config.NewAdminToken, "new-admin-token", false, "replace the token called admin, and write it to admin.token")
	flags.BoolVar(&config.Insecure, "insecure", false, "allow addresses beyond loopback without TLS and --auth, open to all who can reach them")
	flags.Func("allow-origin", "let pages from `ORIGIN,...` call the HTTP API, like https://maps.example.com", appendList(&config.AllowOrigins))
	flags.Func("allow-host", "answer HTTP requests that call this node `HOST,...` too", appendList(&config.AllowHosts))
}

func addLimitFlags(flags *pflag.FlagSet, config *node.Config) {
	flags.IntVar(&config.MaxQueries, "max-queries", 0, "let `N` queries work at once, and have others wait (default by the cores and --memory)")
	flags.Func("query-timeout", "end a query that works for `D` with nothing to send (default 5m)", intoDuration(&config.QueryTimeout))
	flags.Func("slow-query", "log the queries that work for `D` or more (default 1s)", intoDuration(&config.SlowQuery))
}

func intoDuration(d *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *d, err = params.Duration(text); err == nil && *d <= 0 {
			err = errors.New("want a time like 90s or 1h")
		}
		return err
	}
}

// appendList reads a flag that lists things with commas, and may be repeated.
func appendList(list *[]string) func(string) error {
	return func(text string) error {
		*list = append(*list, strings.Fields(strings.ReplaceAll(text, ",", " "))...)
		return nil
	}
}

func serve(cmd *cobra.Command, config node.Config) error {
	if err := config.Check(); err != nil {
		return usageError{err}
	}
	tuneRuntime(config.Memory)
	ctx := cmd.Context()
	n, err := node.Start(ctx, config)
	if err != nil {
		if ctx.Err() != nil { // told to stop while starting
			return nil
		}
		return err
	}
	console := url.URL{Scheme: "http", Host: n.HTTPAddr(), Path: "/"}
	if config.TLSCert != "" {
		console.Scheme = "https"
	}
	config.Logger.Info("serving", "grpc", n.Addr(), "http", n.HTTPAddr(), "console", console.String(), "data", config.Dir)
	select {
	case <-ctx.Done():
		config.Logger.Info("shutting down")
		return n.Close()
	case err := <-n.Failed():
		_ = n.Close() // it would only repeat the cause
		return err
	}
}

// tuneRuntime fits the Go runtime to a process that runs a node.
//
// A goroutine that syncs a file keeps its processor for up to 10 ms, and one that
// rolls a C0 for as long. With two to spare, the cores stay busy meanwhile, and the
// kernel lets a small query in. On two cores that makes ingest a seventh faster.
func tuneRuntime(memory int64) {
	debug.SetMemoryLimit(memory)
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.SetDefaultGOMAXPROCS()
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2)
	}
}
