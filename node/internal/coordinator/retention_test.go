package coordinator

import (
	"testing"
	"time"
)

func TestTimeIsAgreedOnlyByMostVoters(t *testing.T) {
	for _, c := range []struct {
		seconds []int64
		voters  int
		now     int64
		agreed  bool
	}{
		{[]int64{5}, 1, 5, true},
		{[]int64{9, 5, 7}, 3, 5, true},
		{[]int64{1e9, 5, 7}, 3, 5, true},  // one is fast
		{[]int64{-1e9, 5, 7}, 3, 5, true}, // one is slow
		{[]int64{1e9, 5}, 3, 5, false},    // one is fast, and one down
		{[]int64{1e9}, 3, 1e9, false},
		{[]int64{0, 100, 200}, 3, 0, false},
		{[]int64{0, 1, 1e9, 1e9}, 5, 0, false},
	} {
		var clocks []time.Time
		for _, s := range c.seconds {
			clocks = append(clocks, time.Unix(s, 0))
		}
		if now, agreed := agree(clocks, c.voters); now.Unix() != c.now || agreed != c.agreed {
			t.Errorf("%v of %d: got %d and %v", c.seconds, c.voters, now.Unix(), agreed)
		}
	}
}

func TestRemovalIsOneToTwoHoursBehind(t *testing.T) {
	noon := time.Date(2024, 1, 31, 12, 0, 0, 0, time.UTC)
	for _, now := range []time.Time{noon, noon.Add(59 * time.Minute)} {
		if got := behind(now); !got.Equal(noon.Add(-time.Hour)) {
			t.Errorf("at %v: got %v", now, got)
		}
	}
}
