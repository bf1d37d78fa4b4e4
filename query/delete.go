package query

import "errors"

// ValidateDelete reports why the selection cannot be that of a delete.
func (s Selection) ValidateDelete() error {
	switch {
	case len(s.Where) > 0:
		return errors.New("a delete selects by id, region and time, not by attribute: query for the ids, and delete those")
	case s.IDs != nil && len(s.IDs) == 0: // as a list that came out empty is
		return errors.New("the list of ids is empty; to delete every object's points there, leave it nil")
	case s.Box == nil && s.Circle == nil && s.Within == nil && s.From == nil && s.To == nil && len(s.IDs) == 0:
		return errors.New("a delete needs an id, a region or a time; to remove all points, drop the stream")
	}
	return s.Validate()
}
