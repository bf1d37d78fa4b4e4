// Package backup writes, checks and reads a backup: a directory with a manifest,
// and a file for each part of each shard. docs/formats/backup.md draws the files.
//
// It keeps these true:
//
//   - A part's file is named by the digest of its points, and has that name only
//     once it is whole and synced. So a part that is there need not be copied,
//     whichever run left it and wherever the cluster has moved its points since.
//   - The manifest is replaced only after all the files that it names are durable,
//     and no file that it names is removed. So a crash leaves the old backup or the new.
//   - After a run that succeeds, the directory holds no point that the manifest does not.
//
// The package knows a cluster only as a Source, and nothing of subdomains or groups.
package backup
