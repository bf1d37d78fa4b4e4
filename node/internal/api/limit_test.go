package api

import (
	"errors"
	"testing"
)

func TestWritesThatWaitAreBoundedButOneOfAnySizeMay(t *testing.T) {
	s := &Server{Options: Options{WaitingBytes: 1 << 20}}
	leave, err := s.queueWrite(16 << 20)
	if err != nil {
		t.Fatal(err)
	}
	_, err = s.queueWrite(1)
	if later, isLater := errors.AsType[*retryLater](err); !isLater || later.wait <= 0 {
		t.Errorf("past the bound, got %v", err)
	}
	leave()
	for range 1000 {
		if _, err := s.queueWrite(100); err != nil {
			t.Fatal(err)
		}
	}
}
