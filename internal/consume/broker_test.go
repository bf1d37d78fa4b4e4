package consume

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseReadsWhatURLsCannotUsuallyHold(t *testing.T) {
	for address, want := range map[string]string{
		"kafka://a:1,b,[::1]/ais.raw":  "kafka://a:1,b:9092,[::1]:9092 ais.raw false :",
		"KAFKAS://u:p%2F@:x@a:1/t":     "kafka://a:1 t true u:p/@:x",
		"mqtt://a/fleet/+/#":           "mqtt://a:1883 fleet/+/# false :",
		"mqtts://u@a/fleet/%23":        "mqtt://a:8883 fleet/# true u:",
		"mqtt://a:1//hfp/v2/a b?%40":   "mqtt://a:1 /hfp/v2/a b?@ false :",
		"mqtt://u:#?@a:1/$share/g/a/#": "mqtt://a:1 $share/g/a/# false u:#?",
	} {
		b, err := Parse(address, "s", Options{})
		if err != nil {
			t.Errorf("%s: %v", address, err)
		} else if got := fmt.Sprintf("%s %s %t %s:%s", b, b.topic, b.options.TLS != nil, b.options.User, b.options.Password); got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func TestParseNamesTheFaultAndNotThePassword(t *testing.T) {
	for _, c := range []struct {
		address, want string
		options       Options
	}{
		{address: "u:secret@a/t", want: "kafka://HOST:PORT/TOPIC"},
		{address: "amqp://u:secret@a/t", want: "kafka://HOST:PORT/TOPIC"},
		{address: "mqtt://u:12/secret@a/t", want: "%2F"},
		{address: "mqtt://u:secret%@a/t", want: "%25"},
		{address: "mqtt://u:secret/t", want: "HOST:PORT"},
		{address: "mqtt://u:secret@/t", want: "HOST:PORT"},
		{address: "mqtt://u:secret@a:70000/t", want: "HOST:PORT"},
		{address: "mqtt://u:secret@a", want: "no topic"},
		{address: "mqtt://a,b/t", want: "one host"},
		{address: "mqtt://a/#/b", want: "# comes last"},
		{address: "mqtt://a/bus+", want: "a whole level"},
		{address: "mqtt://a/%00", want: "control characters"},
		{address: "kafka://a/t?password=secret", want: "a Kafka topic is"},
		{address: "kafka://u@a/t", want: "--broker-password-file"},
		{"kafka://a/t", "--broker-user", Options{Password: "secret"}},
		{"kafka://u:secret@a/t", "scram-sha-256", Options{SASL: "gssapi"}},
		{"mqtt://a/t", "--client-id", Options{Group: "g"}},
		{"mqtt://a/t", "--id-from topic", Options{IDFrom: "key"}},
	} {
		_, err := Parse(c.address, "s", c.options)
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "secret") {
			t.Errorf("%s: got %v, want %q", c.address, err, c.want)
		}
	}
}

// A consumer whose default name changed would lose its place in the topic.
func TestDefaultNamesNeverChange(t *testing.T) {
	for address, want := range map[string]string{"kafka://a/ais": "octrail-ships-ais", "mqtt://a/ais/#": "octrail5ac0560081b172bf"} {
		b, err := Parse(address, "ships", Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := b.options.Group + b.options.ClientID; got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func FuzzParseKeepsThePasswordOutOfWhatItPrints(f *testing.F) {
	f.Add("mqtt://u:", "@a:1/t/#")
	f.Add("kafkas://u:/", "@a,b/t")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "0pen-5esame"
		if !strings.Contains(after, "@") || strings.Contains(before+after, secret) {
			return
		}
		b, err := Parse(before+secret+after, "s", Options{})
		printed := fmt.Sprint(err)
		if err == nil {
			printed = b.String() + b.Topic()
		}
		if strings.Contains(printed, secret) {
			t.Error(printed)
		}
	})
}
