// Flood is the fleet benchmark's source of commit events, and the bare
// subscriber that the daemon is held against. It also hosts the store for replicas.
//
//	flood store DIR       prints the URL of its JetStream server, then for each line how many messages have passed
//	flood subscribe URL   counts events, and prints where it serves the count
//	flood serve TABLE...  prints the URL of its NATS server, then obeys lines:
//	    paced N METRICS   sends N events as fast as they are taken, and prints the seconds
//	    wild              sends without restraint until the next line, and prints how many
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"lancekeeper/events"
)

const (
	subject = "lance.commits"
	series  = `lancekeeper_events_total{result="accepted"} `
	// window is under the 65,536 events that the daemon buffers, so none is dropped.
	window = 60_000
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "subscribe":
		subscribe(os.Args[2])
	case len(os.Args) == 3 && os.Args[1] == "store":
		store(os.Args[2])
	case len(os.Args) >= 3 && os.Args[1] == "serve":
		serve(os.Args[2:])
	default:
		log.Fatal("usage: flood store DIR | flood subscribe URL | flood serve TABLE...")
	}
}

func subscribe(url string) {
	var count atomic.Int64
	conn := must(nats.Connect(url))
	must(conn.Subscribe(subject, func(*nats.Msg) { count.Add(1) }))
	check(conn.Flush())
	listener := must(net.Listen("tcp", "127.0.0.1:0")) //nolint:noctx // binding does not wait
	fmt.Printf("http://%s\n", listener.Addr())
	check(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "%s%d\n", series, count.Load())
	})))
}

type source struct {
	conn     *nats.Conn
	messages [][]byte
}

func startBroker(storeDir string) *server.Server {
	broker := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true, JetStream: storeDir != "", StoreDir: storeDir,
	}))
	broker.Start()
	if !broker.ReadyForConnections(time.Minute) {
		log.Fatal("the NATS server did not start")
	}
	return broker
}

func store(dir string) {
	broker := startBroker(dir)
	fmt.Println(broker.ClientURL())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		figures := must(broker.Varz(nil))
		fmt.Println(figures.InMsgs + figures.OutMsgs)
	}
}

func serve(tables []string) {
	broker := startBroker("")
	s := source{conn: must(nats.Connect(broker.ClientURL()))}
	for i, uri := range tables {
		commit := must(events.NewCommit(uri,
			events.WithVersion(uint64(i+1)), events.WithOperation("append"), events.WithRows(200), events.WithWriter("ingest-3")))
		s.messages = append(s.messages, must(json.Marshal(commit)))
	}
	fmt.Println(broker.ClientURL())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var count int
		var metrics string
		if _, err := fmt.Sscanf(lines.Text(), "paced %d %s", &count, &metrics); err == nil {
			fmt.Println(s.paced(count, metrics).Seconds())
			continue
		}
		var stop atomic.Bool
		done := make(chan int)
		go func() {
			for ; !stop.Load(); count += window {
				s.send(window)
			}
			done <- count
		}()
		lines.Scan()
		stop.Store(true)
		fmt.Println(<-done)
	}
}

func (s source) send(n int) {
	for i := range n {
		check(s.conn.Publish(subject, s.messages[i%len(s.messages)]))
	}
	check(s.conn.FlushTimeout(time.Minute))
}

func (s source) paced(count int, metrics string) time.Duration {
	base, start := taken(metrics), time.Now()
	for sent, got := 0, 0; got < count; got = taken(metrics) - base {
		room := min(window-(sent-got), count-sent)
		if time.Since(start) > 2*time.Minute {
			log.Fatalf("only %d of %d events were taken", got, sent)
		}
		s.send(room)
		// Asking without a break would keep a core busy with the answers.
		sent += room
		if room < window/4 {
			time.Sleep(2 * time.Millisecond)
		}
	}
	return time.Since(start)
}

func taken(metrics string) int {
	response := must(http.Get(metrics)) //nolint:noctx,bodyclose // closed below; the parent ends a stuck run
	page, err := io.ReadAll(response.Body)
	check(errors.Join(err, response.Body.Close()))
	_, rest, _ := bytes.Cut(page, []byte(series))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	return int(must(strconv.ParseFloat(string(line), 64)))
}
