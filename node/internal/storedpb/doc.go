// Package storedpb holds the messages that a node keeps in its logs and state
// files, generated from proto/octrail/stored/v1, and the framing that gives
// each a version.
//
// Whatever a newer version wrote is refused with envelope.ErrNewer, never read
// in part. The package does not know what the messages mean.
package storedpb
