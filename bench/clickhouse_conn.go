package main

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/ClickHouse/ch-go/proto"
)

// chRevision is the first of the native protocol to send LowCardinality columns as they are.
// ch-go's own client cannot query a server before revision 54420, such as Debian's, so its packets are put together here.
const chRevision = 54405

// chConn is a connection to ClickHouse, without compression.
type chConn struct {
	net.Conn
	in     *proto.Reader
	out    *proto.Writer
	server proto.ServerHello
}

func dialClickHouse(ctx context.Context, addr, password string) (*chConn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &chConn{Conn: conn, in: proto.NewReader(conn), out: proto.NewWriter(conn, new(proto.Buffer))}
	c.out.ChainBuffer(proto.ClientHello{Name: "bench", ProtocolVersion: chRevision, User: "default", Password: password}.Encode)
	if err := c.receiveUntil(proto.ServerCodeHello, nil, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return c, nil
}

// query decodes each block of the result into the same columns, and then gives onBlock its rows.
func (c *chConn) query(sql string, columns proto.Results, onBlock func(rows int)) error {
	c.sendQuery(sql)
	if err := c.receiveUntil(proto.ServerCodeEndOfStream, columns, onBlock); err != nil {
		return fmt.Errorf("%s: %w", sql, err)
	}
	return nil
}

func (c *chConn) insert(table string, block proto.Input) error {
	c.sendQuery(block.Into(table))
	if err := errors.Join(c.sendBlock(block), c.sendBlock(nil)); err != nil {
		return err
	}
	return c.receiveUntil(proto.ServerCodeEndOfStream, nil, nil)
}

func (c *chConn) sendQuery(sql string) {
	c.out.ChainBuffer(func(b *proto.Buffer) {
		proto.ClientCodeQuery.Encode(b)
		b.PutString("") // its id
		b.PutByte(byte(proto.ClientQueryNone))
		b.PutString("") // the end of its settings
		proto.StageComplete.Encode(b)
		proto.CompressionDisabled.Encode(b)
		b.PutString(sql)
	})
	_ = c.sendBlock(nil) // the end of its tables, which has no column to be wrong
}

func (c *chConn) sendBlock(columns proto.Input) error {
	c.out.ChainBuffer(func(b *proto.Buffer) {
		proto.ClientCodeData.Encode(b)
		b.PutString("") // its table
	})
	block := proto.Block{Info: proto.BlockInfo{BucketNum: -1}, Columns: len(columns)}
	if len(columns) > 0 {
		block.Rows = columns[0].Data.Rows()
	}
	return block.WriteBlock(c.out, chRevision, columns)
}

// receiveUntil first sends what is waiting.
func (c *chConn) receiveUntil(last proto.ServerCode, columns proto.Results, onBlock func(rows int)) error {
	_, err := c.out.Flush()
	for err == nil {
		var code byte
		if code, err = c.in.Byte(); err == nil {
			err = c.receive(proto.ServerCode(code), columns, onBlock)
		}
		if proto.ServerCode(code) == last {
			break
		}
	}
	return err
}

func (c *chConn) receive(code proto.ServerCode, columns proto.Results, onBlock func(rows int)) error {
	switch code {
	case proto.ServerCodeEndOfStream:
		return nil
	case proto.ServerCodeHello:
		return c.server.DecodeAware(c.in, chRevision)
	case proto.ServerCodeProgress:
		return new(proto.Progress).DecodeAware(c.in, chRevision)
	case proto.ServerCodeProfile:
		return new(proto.Profile).DecodeAware(c.in, chRevision)
	case proto.ServerCodeException:
		var e proto.Exception
		err := e.DecodeAware(c.in, chRevision)
		return errors.Join(err, errors.New(e.Message))
	case proto.ServerCodeData:
		var block proto.Block
		if _, err := c.in.Str(); err != nil { // its table
			return err
		}
		err := block.DecodeBlock(c.in, chRevision, columns)
		if err == nil && block.Rows > 0 {
			onBlock(block.Rows)
		}
		return err
	}
	return fmt.Errorf("the server sent a packet of the kind %s", code)
}
