package node

import (
	"cmp"
	"net/http"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/metrics"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/raftnode"
)

// metricsStream is the stream that a token must be able to read, to read the metrics.
// It need not exist, so Prometheus can have a token that gives it nobody's positions.
const metricsStream = "octrail.metrics"

func (n *Node) metricsHandler(c Config) http.Handler {
	return metrics.Handler(n.api.Calls, n.logger, func(s metrics.Scrape) { n.report(s, c) })
}

// report runs only once the API is open, and so finds every part of the node started. It
// takes all from memory: a scrape must work best when the disk or the cluster does not.
func (n *Node) report(s metrics.Scrape, c Config) {
	view := n.view()
	n.reportProcess(s, c)
	n.reportCluster(s, view)
	n.reportQueries(s, c)
	n.reportEngine(s)
	n.reportDisk(s)
	n.reportReplicas(s, view)
	n.reportTransfers(s, view)
}

func (n *Node) reportProcess(s metrics.Scrape, c Config) {
	var version string
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	s.With("version", cmp.Or(version, "(devel)")).With("node", n.api.Name).With("zone", n.self.Zone).Gauge("node_info", 1, "Always 1.")
	s.Flag("ready", n.whyUnready() == "", "Whether /readyz succeeds.")
	s.Gauge("memory_budget_bytes", float64(c.Memory), "The node's --memory.")
	s.Gauge("watches", float64(n.api.Watches.Open()), "Watches that are open.")
	const logged = "Warnings and errors in the node's log."
	s.With("level", "warn").Counter("log_lines_total", float64(n.logged.warnings.Load()), logged)
	s.With("level", "error").Counter("log_lines_total", float64(n.logged.errors.Load()), logged)
	if n.tls != nil {
		s.Gauge("certificate_expiry_timestamp_seconds", float64(n.tls.Expiry().Unix()), "When the certificate in use stops being valid.")
	}
}

func (n *Node) reportCluster(s metrics.Scrape, view *catalog.View) {
	nodes := map[string]float64{"up": 0, "down": 0, "draining": 0}
	for _, member := range view.Members(0) {
		switch {
		case !n.router.IsUp(member.ID):
			nodes["down"]++
		case member.Draining:
			nodes["draining"]++
		default:
			nodes["up"]++
		}
	}
	for state, count := range nodes {
		s.With("state", state).Gauge("cluster_nodes", count, "The cluster's members, as this one sees them.")
	}
	var streams float64
	for range view.Streams() {
		streams++
	}
	s.Gauge("cluster_streams", streams, "Streams in the catalog.")
	s.Gauge("cluster_version", float64(view.Version), "The version that all members allow.")
}

func (n *Node) reportQueries(s metrics.Scrape, c Config) {
	stats, limits := n.gate.Stats(), c.queryLimits()
	for state, count := range map[admission.State]int{admission.Running: stats.Running, admission.Queued: stats.Queued, admission.Sending: stats.Sending} {
		s.With("state", string(state)).Gauge("queries", float64(count), "Queries that the node coordinates. Those that are sending wait for their readers.")
	}
	s.Gauge("query_slots", float64(limits.Slots), "Queries that may run at once.")
	s.Gauge("query_bytes", float64(stats.Bytes), "Memory that is charged to queries.")
	s.Gauge("query_budget_bytes", float64(limits.Bytes), "The most that may be.")
	for reason := range admission.Reasons {
		s.With("reason", reason.String()).Counter("queries_refused_total", float64(stats.Refused[reason]), "Queries that were refused or ended here.")
	}
}

func (n *Node) reportEngine(s metrics.Scrape) {
	a := n.replicas.options.Engine.Activity()
	s.Gauge("c0_bytes", float64(a.C0Bytes), "Memory of the points that are not in tables yet.")
	s.Gauge("c0_budget_bytes", float64(a.C0Budget), "The C0 bytes at which writes wait.")
	s.Gauge("merge_debt_bytes", float64(a.MergeDebt), "Size of the tables that are due to be merged.")
	s.Gauge("tree_runs_max", float64(a.MaxRuns), "Runs in the tree that has most, if that is over 1. At 24, writes to it wait.")
	s.Counter("write_stall_seconds_total", a.Stalled.Seconds(), "Time that replicas have waited for rolls and merges.")
	s.Counter("rolls_total", float64(a.Rolls), "C0s that have become tables.")
	s.Counter("rolled_bytes_total", float64(a.RolledBytes), "Size of the tables that rolls have made.")
	s.Counter("merges_total", float64(a.Merges), "Merges of tables.")
	s.Counter("merged_bytes_total", float64(a.MergedBytes), "Size of the tables that merges have made.")
	s.Gauge("cache_bytes", float64(a.CacheBytes), "Memory of the cached parts of tables.")
	s.Counter("cache_hits_total", float64(a.CacheHits), "Parts of tables that were found in the cache.")
	s.Counter("cache_misses_total", float64(a.CacheMisses), "Parts of tables that were not.")
}

func (n *Node) reportDisk(s metrics.Scrape) {
	if free, size, err := n.disk.Space(n.directory.path); err == nil && size > 0 {
		s.Gauge("disk_free_bytes", float64(free), "Room left on the data directory's file system.")
		s.Gauge("disk_size_bytes", float64(size), "Size of that file system.")
	}
	s.Flag("disk_full", n.disk.Full(), "Whether the node has too little room for new points.")
	s.Gauge("possible_losses", float64(len(n.Warnings())), "Damaged ends cut from logs, which may have held acknowledged writes.")
}

func (n *Node) reportReplicas(s metrics.Scrape, view *catalog.View) {
	reportRaft(s.With("group", "catalog"), view, n.catalog.Load().Host)
	for _, id := range view.GroupsOn(n.id) {
		s, g := s.With("group", strconv.FormatUint(id, 10)), n.replicas.group(id)
		if g == nil {
			reportRaft(s, view, nil)
			continue
		}
		reportRaft(s, view, g.Host)
		h := g.Holdings()
		s.Gauge("replica_subdomains", float64(h.Subdomains), "Subdomains in the replica.")
		s.Gauge("replica_tables", float64(h.Tables), "Tables in the replica's trees.")
		s.Gauge("replica_table_bytes", float64(h.TableBytes), "Size of those tables on disk.")
		s.Gauge("replica_points", float64(h.Points), "Points in the replica, with old versions that no merge has removed yet.")
		s.Counter("replica_points_written_total", float64(h.Written), "Clients' points that the replica has applied.")
		s.Gauge("replica_damaged_trees", float64(len(g.Damaged())), "Trees in which a read has found damage, until they are repaired.")
	}
}

// reportRaft takes nil for a replica that should run here, and does not.
func reportRaft(s metrics.Scrape, view *catalog.View, h *raftnode.Host) {
	var standing raftnode.Standing
	if h != nil {
		standing = h.Standing()
		s.Gauge("replica_term", float64(standing.Term), "Raft's term, which rises with each election.")
		s.Gauge("replica_log_bytes", float64(h.LogBytes()), "Size of the replica's log on disk.")
		s.Gauge("replica_backlog_bytes", float64(standing.BacklogBytes), "Committed log that the replica has yet to apply.")
	}
	s.Flag("replica_ready", h != nil && h.Ready(), "Whether the replica runs, has a leader and has caught up.")
	if s.Flag("replica_leads", standing.Leads, "Whether the replica leads its group."); !standing.Leads {
		return
	}
	// Down nodes count until they are removed or replaced, as in admin status.
	wanted := min(view.Replicas, len(view.Hosts()))
	s.Gauge("group_voters_missing", float64(max(wanted-standing.CaughtUpVoters, 0)), "Caught-up voters that the group is short of. Only its leader tells.")
	lags := make(map[string][]time.Duration) // a node and its successor may share a name
	for replica, lag := range standing.Lags {
		name := view.Name(peer.NodeOf(replica))
		lags[name] = append(lags[name], lag)
	}
	for name, all := range lags {
		s.With("follower", name).Gauge("group_lag_seconds", slices.Max(all).Seconds(),
			"Time since a follower was last known to have all that was committed. Only the leader tells.")
	}
}

func (n *Node) reportTransfers(s metrics.Scrape, view *catalog.View) {
	a := &n.mover.Load().Activity
	s.Gauge("transfers_running", float64(len(view.Transfers)), "Transfers under way in the cluster, or waiting their turn.")
	const ended = "Transfers that this node has driven to their end."
	s.With("outcome", "finished").Counter("transfers_total", float64(a.Finished.Load()), ended)
	s.With("outcome", "undone").Counter("transfers_total", float64(a.Undone.Load()), ended)
	s.Counter("transfer_points_total", float64(a.Copied.Load()), "Points that this node has copied for transfers.")
	if skew := a.Skew.Load(); skew != nil {
		for load, ratio := range map[string]float64{"writes": skew.Writes, "reads": skew.Reads, "bytes": skew.Bytes} {
			s.With("load", load).Gauge("skew_ratio", ratio, "The most loaded group over the mean. Only the catalog's leader tells.")
		}
	}
}
