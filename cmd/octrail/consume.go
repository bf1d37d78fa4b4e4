package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/consume"
	"github.com/octrail/octrail/internal/importer"
	"github.com/octrail/octrail/internal/output"
)

const (
	// finishWithin is how long the batch in flight may take after a signal.
	finishWithin = 3 * time.Second

	// forEver is how long consume waits for a server that has gone.
	forEver = 100 * 365 * 24 * time.Hour
)

// consumeRequest is what the consume command was asked.
type consumeRequest struct {
	cmd           *cobra.Command
	conn          *connection
	mapping       mappingValues
	rejects       string
	broker        consume.Options
	passwordFile  string
	ca, cert, key string
}

func newConsumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consume STREAM kafka://HOST:PORT/TOPIC|mqtt://HOST:PORT/TOPIC",
		Short: "Store the points in a Kafka or MQTT topic, as they come",
		Long: `Store the points in the messages of a Kafka or MQTT topic, until Ctrl-C. A message is
JSON or delimited text, and is read as import reads a file. kafkas:// and mqtts:// use TLS.

The broker is told that a message is done only once it is stored or rejected, so the
same command goes on from where it stopped, however it stopped. It waits out a
restart of the broker or of the server.`,
		Example: `  octrail consume ships kafka://127.0.0.1:9092/ais --rejects bad.ndjson
  octrail consume buses 'mqtt://127.0.0.1:1883/fleet/+/gps' --id-from topic --id-regex 'fleet/([^/]+)'
  octrail consume taxis kafkas://kafka.example.com:9093/gps --columns id,time,lon,lat --broker-user me --broker-password-file secret.txt`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 2 { // which is not repeated, as it may be a URL with a password
				return errors.New("give one stream and one URL (a value with spaces needs quotes)")
			}
			return arguments("STREAM", "URL")(cmd, args)
		},
	}
	r := consumeRequest{cmd: cmd}
	flags := cmd.Flags()
	flags.SortFlags = false
	r.mapping = addMappingFlags(flags)
	flags.Lookup("id-from").Usage = "take the id from the message's `topic|key`"
	flags.Lookup("columns").Usage = "the `NAME,...` of the columns, for messages with no header"
	flags.Lookup("input-format").Usage = "the format `F`, where the content does not tell: csv or json"
	flags.StringVar(&r.rejects, "rejects", "", "append rejected rows to `FILE`, to mend and import")
	flags.StringVar(&r.broker.Group, "group", "", "join Kafka's consumer group `NAME` (default octrail-STREAM-TOPIC)")
	flags.StringVar(&r.broker.ClientID, "client-id", "",
		"the `ID` of the MQTT session (default one made from STREAM and TOPIC), or of a static member of Kafka's group")
	flags.StringVar(&r.broker.User, "broker-user", "", "log in to the broker as `NAME` (default $OCTRAIL_BROKER_USER)")
	flags.StringVar(&r.passwordFile, "broker-password-file", "", "read that user's password from `FILE` (default: it is $OCTRAIL_BROKER_PASSWORD)")
	flags.StringVar(&r.broker.SASL, "broker-sasl", "", "log in to Kafka by `plain|scram-sha-256|scram-sha-512` (default plain)")
	flags.StringVar(&r.ca, "broker-ca", "", "use TLS to the broker, trusting the authority in `FILE`")
	flags.StringVar(&r.cert, "broker-cert", "", "use TLS to the broker, showing the certificate in `FILE`")
	flags.StringVar(&r.key, "broker-key", "", "that certificate's key is in `FILE`")
	r.conn = newConnection(cmd)
	r.conn.creates = true
	cmd.RunE = func(_ *cobra.Command, args []string) error { return r.run(args[0], args[1]) }
	return cmd
}

func (r *consumeRequest) run(stream, url string) error {
	if err := cmp.Or(noEmptyFlags(r.cmd.Flags()), r.readPassword(), r.readTLS()); err != nil {
		return err
	}
	options, err := importer.ParseOptions(r.mapping)
	if err != nil {
		return usageError{err}
	}
	options.Rejects, options.Log, r.broker.IDFrom = r.rejects, r.cmd.ErrOrStderr(), options.IDFrom
	im, err := importer.ForFeed(options)
	if err != nil {
		return usageError{err}
	}
	broker, err := consume.Parse(url, stream, r.broker)
	if err != nil {
		return usageError{err}
	}
	err = r.conn.use(func(ctx context.Context, c *client.Client) error {
		// A wrong address, token or name is told now, and not at the first message.
		_, err := c.Stream(ctx, stream)
		if errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrUnauthenticated) || errors.Is(err, client.ErrInvalid) {
			return err
		}
		return cmp.Or(r.consume(ctx, c, stream, broker, im), context.Cause(ctx))
	})
	if stopped := context.Cause(r.cmd.Context()); stopped != nil && errors.Is(err, stopped) { // which is how it is meant to end
		return nil
	}
	return err
}

func (r *consumeRequest) consume(ctx context.Context, c *client.Client, stream string, broker *consume.Broker, im *importer.Importer) error {
	stderr := r.cmd.ErrOrStderr()
	writing, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { time.AfterFunc(finishWithin, func() { giveUp(context.Cause(ctx)) }) })()
	w := c.NewWriter(writing, stream, client.WriterOptions{RetryFor: forEver, OnStall: func(err error) {
		fmt.Fprintf(stderr, "still trying: %s\n", output.Escape(err.Error()))
	}})
	defer w.Close()
	defer giveUp(nil) // what is unacknowledged by now, the broker still has

	feed, err := im.NewFeed(broker.Topic(), batchWriter{w})
	if err != nil {
		return err
	}
	err = consume.Run(ctx, broker, feed, stderr)
	report, closeErr := feed.Close()
	if ctx.Err() != nil || report.Read > 0 {
		fmt.Fprintf(stderr, "read %s: %s written, %s rejected\n",
			counted(report.Read, "row"), humanize.Comma(report.Written), humanize.Comma(report.Rejected))
		report.PrintReasons(stderr)
	}
	if err = cmp.Or(err, closeErr); errors.Is(err, syscall.EPIPE) { // unlike a closed standard output, it leaves work undone
		return errors.New(err.Error())
	}
	return err
}

// readPassword takes no flag with the password itself, which other users could read in the list of processes.
func (r *consumeRequest) readPassword() error {
	r.broker.User, r.broker.Password = r.conn.setting("broker-user"), os.Getenv(variableFor("broker-password"))
	if r.passwordFile == "" {
		return nil
	}
	text, err := os.ReadFile(r.passwordFile)
	if err != nil {
		return fmt.Errorf("--broker-password-file: %w", errors.Unwrap(err)) // less the path, in case the password was given for it
	}
	if r.broker.Password = strings.TrimRight(string(text), "\r\n"); r.broker.Password == "" {
		return errors.New("--broker-password-file: the file is empty")
	}
	return nil
}

func (r *consumeRequest) readTLS() (err error) {
	if (r.cert == "") != (r.key == "") {
		return usagef("give both --broker-cert and --broker-key")
	}
	if r.ca == "" && r.cert == "" {
		return nil
	}
	r.broker.TLS = new(tls.Config)
	if r.cert != "" {
		pair, err := tls.LoadX509KeyPair(r.cert, r.key)
		if err != nil {
			return fmt.Errorf("--broker-cert and --broker-key: %w", err)
		}
		r.broker.TLS.Certificates = []tls.Certificate{pair}
	}
	if r.ca != "" {
		r.broker.TLS.RootCAs, err = readAuthorities("--broker-ca", r.ca)
	}
	return err
}
