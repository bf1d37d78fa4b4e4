package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A broker given keys asks for TLS, and for these.
const brokerUser, brokerPassword = "reader", "0pen/5esame"

// message is from an object, which its Kafka key or the end of its MQTT topic names.
type message struct{ object, body string }

// broker has one topic, and keeps its messages and its port over a restart.
type broker interface {
	start()
	stop()
	publish(messages ...message) // only without keys
	url() string
	idFlags() []string // those that take the id from message.object
}

// eachBroker runs a test against Kafka, as kfake plays it, and against Mosquitto.
func eachBroker(t *testing.T, keys string, test func(*testing.T, broker)) {
	t.Run("kafka", func(t *testing.T) {
		t.Parallel()
		test(t, newKafka(t, keys))
	})
	t.Run("mqtt", func(t *testing.T) {
		t.Parallel()
		test(t, newMosquitto(t, keys))
	})
}

// freePort is below the ports that the system hands out, so nothing takes it during a restart.
func freePort(t *testing.T) int {
	for {
		port := 26000 + int(portsTaken.Add(1)+int32(os.Getpid())*37)%1000
		if l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			must(t, l.Close())
			return port
		}
	}
}

var portsTaken atomic.Int32

type kafka struct {
	t       *testing.T
	addr    string
	options []kfake.Opt
	cluster *kfake.Cluster
}

func newKafka(t *testing.T, keys string) *kafka {
	port := freePort(t)
	k := &kafka{t: t, addr: "127.0.0.1:" + strconv.Itoa(port)}
	k.options = []kfake.Opt{kfake.Ports(port), kfake.DataDir(t.TempDir()), kfake.SeedTopics(4, "fleet")}
	if keys != "" {
		pair, err := tls.LoadX509KeyPair(filepath.Join(keys, "node.pem"), filepath.Join(keys, "node.key"))
		must(t, err)
		k.options = append(k.options, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}}), kfake.EnableSASL())
		for _, method := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
			k.options = append(k.options, kfake.Superuser(method, brokerUser, brokerPassword))
		}
	}
	k.start()
	t.Cleanup(k.stop)
	return k
}

func (k *kafka) start() {
	var err error
	k.cluster, err = kfake.NewCluster(k.options...)
	must(k.t, err)
}

func (k *kafka) stop()             { k.cluster.Close() }
func (k *kafka) url() string       { return "kafka://" + k.addr + "/fleet" }
func (k *kafka) idFlags() []string { return []string{"--id-from", "key"} }

func (k *kafka) publish(messages ...message) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(k.addr), kgo.DefaultProduceTopic("fleet"), kgo.DisableIdempotentWrite())
	must(k.t, err)
	defer producer.Close()
	var records []*kgo.Record
	for _, m := range messages {
		r := &kgo.Record{Key: []byte(m.object)}
		if m.body != "" { // or else it is a tombstone
			r.Value = []byte(m.body)
		}
		records = append(records, r)
	}
	ctx, cancel := context.WithTimeout(k.t.Context(), commandLimit)
	defer cancel()
	must(k.t, producer.ProduceSync(ctx, records...).FirstErr())
}

type mosquitto struct {
	t                     *testing.T
	program, config, addr string
	cmd                   *exec.Cmd
}

func newMosquitto(t *testing.T, keys string) *mosquitto {
	program, err := exec.LookPath("mosquitto")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/mosquitto"); err != nil {
			t.Skip("mosquitto is not installed")
		}
	}
	me, err := user.Current()
	must(t, err)
	dir, port := t.TempDir(), freePort(t)
	m := &mosquitto{t: t, program: program, config: filepath.Join(dir, "mosquitto.conf"), addr: "127.0.0.1:" + strconv.Itoa(port)}
	config := fmt.Sprintf("user %s\npersistence true\npersistence_location %s/\nmax_queued_messages 0\nset_tcp_nodelay true\nlistener %d 127.0.0.1\n",
		me.Username, dir, port)
	if keys == "" {
		config += "allow_anonymous true\n"
	} else {
		passwords := filepath.Join(dir, "passwords")
		must(t, exec.Command("mosquitto_passwd", "-c", "-b", passwords, brokerUser, brokerPassword).Run())
		config += fmt.Sprintf("password_file %s\ncafile %[2]s/ca.pem\ncertfile %[2]s/node.pem\nkeyfile %[2]s/node.key\nrequire_certificate true\n", passwords, keys)
	}
	must(t, os.WriteFile(m.config, []byte(config), 0o600))
	m.start()
	t.Cleanup(m.stop)
	return m
}

func (m *mosquitto) start() {
	m.cmd = exec.Command(m.program, "-c", m.config)
	must(m.t, m.cmd.Start())
	eventually(m.t, func() error {
		conn, err := net.Dial("tcp", m.addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (m *mosquitto) stop() {
	if m.cmd.ProcessState == nil {
		must(m.t, m.cmd.Process.Signal(syscall.SIGTERM))
		must(m.t, m.cmd.Wait())
	}
}

func (m *mosquitto) url() string { return "mqtt://" + m.addr + "/fleet/#" }

func (m *mosquitto) idFlags() []string {
	return []string{"--id-from", "topic", "--id-regex", "fleet/(.+)"}
}

func (m *mosquitto) publish(messages ...message) {
	publisher := paho.NewClient(paho.NewClientOptions().AddBroker("tcp://" + m.addr))
	wait := func(token paho.Token) {
		if !token.WaitTimeout(commandLimit) {
			m.t.Fatal("mosquitto does not answer")
		}
		must(m.t, token.Error())
	}
	wait(publisher.Connect())
	defer publisher.Disconnect(1000)
	var tokens []paho.Token
	for _, message := range messages {
		tokens = append(tokens, publisher.Publish("fleet/"+message.object, 1, false, message.body))
	}
	for _, token := range tokens {
		wait(token)
	}
}
