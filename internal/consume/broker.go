package consume

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	kafka = "kafka"
	mqtt  = "mqtt"
)

// Options holds the flags that say how to use a broker. The zero value suits an open one.
type Options struct {
	Group, ClientID string
	User, Password  string      // unless the URL has them
	SASL            string      // Kafka's mechanism
	TLS             *tls.Config // or nil; it turns TLS on, whatever the URL's scheme
	IDFrom          string      // topic, key or nothing
}

// A Broker is a topic and the way to reach it, checked.
type Broker struct {
	options  Options // with the defaults filled in
	protocol string
	addrs    []string
	topic    string
}

var (
	kafkaTopic = regexp.MustCompile(`^[\w.-]{1,249}$`)
	hostName   = regexp.MustCompile(`^[\w.:-]+$`)
)

// Parse reads SCHEME://[USER[:PASSWORD]@]HOST[:PORT][,…]/TOPIC, for a consumer that
// writes to a stream. It is not url.Parse, since an MQTT topic may end in # and
// Kafka has several hosts. No error repeats any of the URL, which may hold a password.
func Parse(address, stream string, options Options) (*Broker, error) {
	b := &Broker{options: options}
	scheme, rest, _ := strings.Cut(address, "://")
	var isTLS bool
	if b.protocol, isTLS = strings.CutSuffix(strings.ToLower(scheme), "s"); b.protocol != kafka && b.protocol != mqtt {
		return nil, errors.New("write the topic as kafka://HOST:PORT/TOPIC or mqtt://HOST:PORT/TOPIC, or with kafkas:// or mqtts:// for TLS")
	}
	if isTLS && options.TLS == nil {
		b.options.TLS = new(tls.Config)
	}
	hosts, topic, _ := strings.Cut(rest, "/")
	if strings.Contains(topic, "@") { // what was taken for the host may be half of a password
		return nil, errors.New("in the URL, write a / in a password as %2F, and an @ in a topic as %40")
	}
	if at := strings.LastIndexByte(hosts, '@'); at >= 0 {
		if err := b.setUser(hosts[:at]); err != nil {
			return nil, err
		}
		hosts = hosts[at+1:]
	}
	if err := cmp.Or(b.setAddrs(hosts), b.setTopic(topic), b.checkOptions()); err != nil {
		return nil, err
	}
	// The same command must find its place again, from any machine.
	if b.protocol == kafka {
		b.options.Group = cmp.Or(options.Group, "octrail-"+stream+"-"+b.topic)
	} else { // 23 letters and digits, which is all that a broker must accept
		sum := sha256.Sum256([]byte(stream + "/" + b.topic))
		b.options.ClientID = cmp.Or(options.ClientID, fmt.Sprintf("octrail%x", sum[:8]))
	}
	return b, nil
}

func (b *Broker) setUser(text string) error {
	user, password, _ := strings.Cut(text, ":")
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	if userErr != nil || passwordErr != nil {
		return errors.New("in the URL, write a % in a user or password as %25")
	}
	b.options.User, b.options.Password = cmp.Or(user, b.options.User), cmp.Or(password, b.options.Password)
	return nil
}

func (b *Broker) setAddrs(hosts string) error {
	for addr := range strings.SplitSeq(hosts, ",") {
		if !strings.Contains(addr, ":") || strings.HasSuffix(addr, "]") {
			addr += ":" + b.usualPort()
		}
		host, port, err := net.SplitHostPort(addr)
		if n, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || n == 0 || !hostName.MatchString(host) {
			return errors.New("the URL's broker is not HOST or HOST:PORT")
		}
		b.addrs = append(b.addrs, addr)
	}
	if b.protocol == mqtt && len(b.addrs) > 1 {
		return errors.New("an MQTT session lives in one broker, so the URL takes one host")
	}
	return nil
}

func (b *Broker) usualPort() string {
	switch {
	case b.protocol == kafka:
		return "9092"
	case b.options.TLS != nil:
		return "8883"
	}
	return "1883"
}

func (b *Broker) setTopic(text string) (err error) {
	switch b.topic, err = url.PathUnescape(text); {
	case err != nil:
		return errors.New("in the URL, write a % in a topic as %25")
	case b.topic == "":
		return errors.New("the URL names no topic after its host")
	case b.protocol == kafka && !kafkaTopic.MatchString(b.topic):
		return errors.New("a Kafka topic is 1 to 249 of a-z A-Z 0-9 _ . -")
	case !utf8.ValidString(b.topic) || strings.ContainsFunc(b.topic, unicode.IsControl) || len(b.topic) >= 1<<16:
		return errors.New("an MQTT topic is under 64 KiB of UTF-8, with no control characters")
	}
	levels := strings.Split(b.topic, "/")
	for i, level := range levels {
		if len(level) > 1 && strings.ContainsAny(level, "+#") || level == "#" && i < len(levels)-1 {
			return errors.New("in an MQTT topic, + and # each stand for a whole level, and # comes last: fleet/+/gps or fleet/#")
		}
	}
	return nil
}

func (b *Broker) checkOptions() error {
	switch o := b.options; {
	case b.protocol == mqtt && o.Group != "":
		return errors.New("--group is for Kafka; MQTT keeps its place by --client-id, and shares a topic as $share/GROUP/TOPIC")
	case b.protocol == mqtt && o.SASL != "":
		return errors.New("--broker-sasl is for Kafka")
	case b.protocol == mqtt && o.IDFrom == "key":
		return errors.New("an MQTT message has no key; pass --id-from topic")
	case o.User == "" && (o.Password != "" || o.SASL != ""):
		return errors.New("the broker's user is missing; pass --broker-user")
	case b.protocol == kafka && o.User != "" && o.Password == "":
		return errors.New("the broker's password is missing; pass --broker-password-file, or set OCTRAIL_BROKER_PASSWORD")
	case mechanism(o) == nil:
		return fmt.Errorf("--broker-sasl %q: give plain, scram-sha-256 or scram-sha-512", o.SASL)
	}
	return nil
}

// Topic returns the topic, or MQTT's filter of topics.
func (b *Broker) Topic() string { return b.topic }

// String names the broker, and never its password.
func (b *Broker) String() string { return b.protocol + "://" + strings.Join(b.addrs, ",") }

// source returns what --id-from asks of a message.
func (b *Broker) source(topic string, key []byte) string {
	switch b.options.IDFrom {
	case "topic":
		return topic
	case "key":
		return string(key)
	}
	return ""
}
