package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
)

func backupCommands() []*cobra.Command {
	return []*cobra.Command{newBackupCommand(), newRestoreCommand(), newRecoverCommand()}
}

type backupView struct {
	Began   string `json:"began"`
	Streams int    `json:"streams"`
	Points  int64  `json:"points"`
	Files   int    `json:"files"`
	Bytes   int64  `json:"bytes"`
}

func viewOfBackup(b client.BackupInfo) backupView {
	return backupView{output.Time(b.Began), b.Streams, b.Points, b.Files, b.Bytes}
}

func (v backupView) String() string {
	return fmt.Sprintf("%s of %s (%s) as of %s", counted(v.Points, "point"), counted(int64(v.Streams), "stream"), byteSize(v.Bytes), v.Began)
}

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy every stream to a directory here, or bring that copy up to date",
		Long: "Copy all points acknowledged so far, and the streams' settings, to a directory on this machine. Writes go on meanwhile.\n" +
			"Run again, it copies only what has changed; the backup before stays whole until the new one is.",
		Example: "  octrail admin backup ./backup\n  octrail admin backup ./backup --data ./store",
		Args:    arguments("DIR"),
	}
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.use(func(ctx context.Context, c *client.Client) error {
			r, err := c.Backup(ctx, args[0])
			if err != nil {
				return err
			}
			if *asJSON {
				return printJSON(cmd.OutOrStdout(), struct {
					backupView
					CopiedPoints int64 `json:"copied_points"`
					CopiedFiles  int   `json:"copied_files"`
					CopiedBytes  int64 `json:"copied_bytes"`
					RemovedFiles int   `json:"removed_files"`
				}{viewOfBackup(r.BackupInfo), r.CopiedPoints, r.CopiedFiles, r.CopiedBytes, r.RemovedFiles})
			}
			cmd.PrintErrf("Backed up %v. Copied %d of %s (%s), and removed %d.\n",
				viewOfBackup(r.BackupInfo), r.CopiedFiles, counted(int64(r.Files), "file"), byteSize(r.CopiedBytes), r.RemovedFiles)
			return nil
		})
	}
	return cmd
}

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore DIR",
		Short: "Fill an empty cluster from a backup",
		Long: "Check every point of a backup, and then write them all to an empty cluster of any size.\n" +
			"A damaged backup changes nothing. If it is interrupted, run it again.",
		Example: "  octrail admin restore ./backup\n  octrail admin restore ./backup --data ./new-store\n  octrail admin restore ./backup --dry-run",
		Args:    arguments("DIR"),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "only check the backup, which needs no cluster")
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	conn.creates = true
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var r client.RestoreReport
		if *dryRun || conn.data != "" { // opening a store would make its directory
			r.BackupInfo, err = client.CheckBackup(cmd.Context(), args[0])
		}
		if !*dryRun && err == nil {
			err = conn.use(func(ctx context.Context, c *client.Client) (err error) {
				r, err = c.Restore(ctx, args[0])
				return err
			})
		}
		switch view := viewOfBackup(r.BackupInfo); {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd.OutOrStdout(), struct {
				backupView
				Expired int64 `json:"expired"`
			}{view, r.Expired})
		case *dryRun:
			cmd.PrintErrf("The backup is whole: %v.\n", view)
		case r.Expired > 0:
			cmd.PrintErrf("Restored %v, but for %s that have expired since.\n", view, counted(r.Expired, "point"))
		default:
			cmd.PrintErrf("Restored %v.\n", view)
		}
		return nil
	}
	return cmd
}
