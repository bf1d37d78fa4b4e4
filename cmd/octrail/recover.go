package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/node"
)

func newRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make a new cluster of a surviving node, once most are lost for good",
		Long: "Turn a stopped node's data directory into that of a lone node in a new cluster, with all that it holds.\n" +
			"This is for a cluster whose majority will never be back. It prints what may be lost, and changes\n" +
			"nothing without --accept-data-loss. Run it on one node only: the others are emptied, and join that.",
		Example: "  octrail admin recover --data ./n1\n  octrail admin recover --data ./n1 --also ./n2 --accept-data-loss",
		Args:    arguments(),
	}
	data := cmd.Flags().String("data", "", "the surviving node's data directory, `DIR`")
	others := cmd.Flags().StringArray("also", nil, "another survivor's `DIR`, on the same file system, to take groups from (repeatable)")
	accepted := cmd.Flags().Bool("accept-data-loss", false, "go ahead, though acknowledged writes may be lost")
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *data == "" {
			return usagef("--data must name a surviving node's directory")
		}
		tuneRuntime(node.DefaultMemory)
		err := node.Recover(cmd.Context(), *data, *others, func(r node.Recovery) error {
			// A closed pipe must not pass for success, as it does where all is done before anything is printed.
			if err := printRecovery(cmd.OutOrStdout(), r, *asJSON); err != nil {
				return fmt.Errorf("nothing was changed, since the report could not be printed: %s", err.Error())
			}
			if !*accepted {
				return usagef("nothing was changed; if the other nodes are lost for good, run it again with --accept-data-loss")
			}
			return nil
		})
		if err == nil {
			cmd.PrintErrf("Recovered. %s is now a lone node of a new cluster: serve it, and join other nodes to it with empty directories.\n",
				output.Escape(*data))
		}
		return err
	}
	return cmd
}

type recoveryView struct {
	Resumed    bool                 `json:"resumed"`
	LostNodes  []string             `json:"lost_nodes"`
	Groups     []recoveredGroupView `json:"groups"`
	LostGroups []uint64             `json:"lost_groups"`
	Gaps       []gapView            `json:"gaps"`
	Strays     []strayView          `json:"strays"`
	Damage     []string             `json:"damage"`
}

type recoveredGroupView struct {
	ID     uint64   `json:"id"`
	Dir    string   `json:"dir"`
	Newest string   `json:"newest"`
	Damage []string `json:"damage"`
}

type gapView struct {
	Stream      string `json:"stream"`
	From        string `json:"from"`
	To          string `json:"to"`
	HilbertFrom uint64 `json:"hilbert_from"`
	HilbertTo   uint64 `json:"hilbert_to"`
	Partly      bool   `json:"partly"`
}

type strayView struct {
	Name string `json:"name"`
	Of   string `json:"of"`
}

func viewOfRecovery(r node.Recovery) recoveryView {
	v := recoveryView{
		Resumed: r.Resumed, LostNodes: list(r.LostNodes), LostGroups: list(r.LostGroups), Gaps: []gapView{}, Strays: []strayView{}, Damage: list(r.Damage),
	}
	for _, g := range r.Groups {
		kept := recoveredGroupView{ID: g.ID, Dir: g.Dir, Damage: list(g.Damage)}
		if !g.Newest.IsZero() {
			kept.Newest = output.Time(g.Newest)
		}
		v.Groups = append(v.Groups, kept)
	}
	for _, g := range r.Gaps {
		v.Gaps = append(v.Gaps, gapView{g.Stream, output.Time(g.From), output.Time(g.To), g.HilbertFrom, g.HilbertTo, g.Partly})
	}
	for _, stray := range r.Strays {
		v.Strays = append(v.Strays, strayView(stray))
	}
	return v
}

func printRecovery(w io.Writer, r node.Recovery, asJSON bool) error {
	v := viewOfRecovery(r)
	if asJSON {
		return printJSON(w, v)
	}
	t := output.NewTable(w)
	line := func(label, format string, args ...any) { t.Row(label, fmt.Sprintf(format, args...)) }
	for _, g := range v.Groups {
		line("kept", "group %d, from %s; newest point: %s", g.ID, g.Dir, cmp.Or(g.Newest, "none"))
		for _, damage := range g.Damage {
			line("damaged", "%s", damage)
		}
	}
	for _, s := range v.Strays {
		line("kept", "points of %s that have no place there, as the new stream %s", cmp.Or(s.Of, "an unknown stream"), s.Name)
	}
	if len(v.LostNodes) > 0 {
		line("left out", "nodes %s", strings.Join(v.LostNodes, ", "))
	}
	for _, damage := range v.Damage {
		line("left out", "%s", damage)
	}
	for _, id := range v.LostGroups {
		line("lost", "group %d, of which there is no sound replica here", id)
	}
	for _, g := range v.Gaps {
		label := "lost"
		if g.Partly {
			label = "partly lost"
		}
		line(label, "the points of %s from %s to %s, at Hilbert values %d-%d", g.Stream, g.From, g.To, g.HilbertFrom, g.HilbertTo)
	}
	if v.Resumed {
		line("lost", "whatever the interrupted run before this one reported")
	}
	line("may be lost", "the last writes, deletes, settings and token changes, if they were acknowledged before they had reached here")
	return t.Flush()
}
