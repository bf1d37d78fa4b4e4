package raftnode

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/envelope"
)

// Before raft sends a snapshot, the leader offers it on a connection of its own.
// The follower asks for the files that it lacks, one at a time, and then says
// that it is done. Messages are gobs.
const (
	filesSuffix = "/files" // after a replica's id, the address for this
	chunkBytes  = 1 << 20

	// shippingTimeout is for one message. Between two, a follower checks a whole file.
	shippingTimeout = 2 * time.Minute
)

type offer struct {
	Index uint64
	State []byte
}

// request asks for a file or, if it names none, ends the exchange.
type request struct {
	File     string
	Needless bool // the follower has committed the snapshot's entries already
	Failure  string
	Damaged  bool // the failure is that the last file fails its checks
}

// chunk is part of a file. An empty one ends it.
type chunk struct{ Data []byte }

type exchange struct {
	conn net.Conn
	in   *gob.Decoder
	out  *gob.Encoder
}

func (h *Host) newExchange(conn net.Conn) exchange {
	return exchange{conn: h.own(conn), in: gob.NewDecoder(conn), out: gob.NewEncoder(conn)}
}

func (e exchange) send(message any) error {
	return errors.Join(e.conn.SetDeadline(time.Now().Add(shippingTimeout)), e.out.Encode(message))
}

func (e exchange) receive(message any) error {
	return errors.Join(e.conn.SetDeadline(time.Now().Add(shippingTimeout)), e.in.Decode(message))
}

// ship gives a follower the files of a snapshot, and reports whether it needs the snapshot.
func (h *Host) ship(to raft.ServerID, index uint64, snapshot *snapshotSource) (needed bool, err error) {
	conn, err := h.network.Dial(h.life.ctx, string(to)+filesSuffix)
	if err != nil {
		return false, err
	}
	e := h.newExchange(conn)
	defer e.conn.Close()
	h.followers.ship(to, index)
	if err := e.send(offer{Index: index, State: snapshot.State}); err != nil {
		return false, err
	}
	for last := ""; ; {
		var r request
		switch err := e.receive(&r); {
		case err != nil:
			return false, err
		case r.Failure != "":
			if r.Damaged && h.onBadFile != nil {
				h.onBadFile(last)
			}
			return false, errors.New(r.Failure)
		case r.File == "":
			return !r.Needless, nil
		case filepath.Base(r.File) != r.File:
			return false, fmt.Errorf("%q is not a file of a snapshot", r.File)
		}
		last = r.File
		if err := h.sendFile(e, filepath.Join(snapshot.Dir, last)); err != nil {
			if (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO)) && h.onBadFile != nil {
				h.onBadFile(last)
			}
			return false, err
		}
	}
}

func (h *Host) sendFile(e exchange, path string) error {
	f, err := h.directory.fs.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	buffer := make([]byte, chunkBytes)
	for offset := int64(0); ; {
		n, err := f.ReadAt(buffer, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := e.send(chunk{Data: buffer[:n]}); err != nil || n == 0 {
			return err
		}
		offset += int64(n)
	}
}

// takeOffers serves one leader at a time, until the listener is closed.
func (h *Host) takeOffers(l net.Listener) {
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		e := h.newExchange(conn)
		var last request
		if last.Needless, err = h.takeOffer(e); err != nil && h.life.err() == nil {
			h.logger.Warn("could not copy the leader's snapshot", "error", err)
		}
		if err != nil {
			last.Failure, last.Damaged = err.Error(), errors.Is(err, envelope.ErrDamaged)
		}
		_ = errors.Join(e.send(last), e.conn.Close()) // the leader tries again
	}
}

func (h *Host) takeOffer(e exchange) (needless bool, err error) {
	var o offer
	if err := e.receive(&o); err != nil {
		return false, err
	}
	snapshots := h.directory.snapshots
	own := snapshots.pinCurrent()
	defer own.Close()
	if o.Index <= h.raft.CommitIndex() || own.meta != nil && o.Index <= own.meta.Index {
		return true, nil
	}
	var fetched int64
	fetch := func(name string, w io.Writer) error {
		for err := e.send(request{File: name}); ; {
			var c chunk
			if err == nil {
				err = e.receive(&c)
			}
			if err != nil || len(c.Data) == 0 {
				return err
			}
			fetched += int64(len(c.Data))
			_, err = w.Write(c.Data)
		}
	}
	err = snapshots.stage(o.Index, func(dir string) error {
		return h.fsm.machine.Copy(h.life.ctx, Saved{Dir: dir, State: o.State}, own.Saved, fetch)
	})
	if err == nil {
		h.logger.Info("copied the leader's snapshot", "index", o.Index, "bytes", fetched)
	}
	return false, err
}
