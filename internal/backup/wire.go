package backup

import pb "github.com/octrail/octrail/proto/octrail/v1"

// EncodeStreams returns the messages for streams and their shards, without the parts.
func EncodeStreams(streams []Stream) (messages []*pb.BackupStream) {
	for _, s := range streams {
		m := &pb.BackupStream{Name: s.Name, RetentionMicros: s.RetentionMicros, MaxFutureMicros: s.MaxFutureMicros, Floor: s.Floor}
		for _, shard := range s.Shards {
			m.Shards = append(m.Shards, &pb.BackupShard{From: shard.From, To: shard.To, Version: shard.Version})
		}
		messages = append(messages, m)
	}
	return messages
}

// DecodeStreams undoes EncodeStreams.
func DecodeStreams(messages []*pb.BackupStream) (streams []Stream) {
	for _, m := range messages {
		s := Stream{Name: m.GetName(), RetentionMicros: m.GetRetentionMicros(), MaxFutureMicros: m.GetMaxFutureMicros(), Floor: m.GetFloor()}
		for _, shard := range m.GetShards() {
			s.Shards = append(s.Shards, Shard{From: shard.GetFrom(), To: shard.GetTo(), Version: shard.GetVersion()})
		}
		streams = append(streams, s)
	}
	return streams
}
