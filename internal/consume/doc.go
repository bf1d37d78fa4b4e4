// Package consume carries the messages of a Kafka or MQTT topic into an importer.Feed.
//
// It keeps one thing true: the broker is told that a message is done only after
// the Feed has accounted for it, as stored or as rejected. Whatever else happens,
// the broker sends the message again, and since a point written twice is one
// point, each is stored once. So every failure of a connection has the same cure:
// drop it, with all that it had not acknowledged, and make another.
//
// It knows nothing of what a message holds, or of how points reach a store.
package consume
