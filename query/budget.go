package query

// Budget is told how many bytes a partial answer holds, or is about to, and fails if
// that is too many. It is told by one goroutine at a time. A nil Budget allows any number.
type Budget func(bytes int64) error

// Hold tells the budget, if there is one.
func (b Budget) Hold(bytes int64) error {
	if b == nil {
		return nil
	}
	return b(bytes)
}

// Release tells the budget that nothing is held any more, which it cannot refuse.
func (b Budget) Release() { _ = b.Hold(0) }
