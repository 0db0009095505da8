package daemon

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"

	"lancekeeper/policy"
)

func TestTheHeartbeatOutlastsASlowReloadButNotAStuckQueue(t *testing.T) {
	dir, err := os.MkdirTemp("", "notify") // a socket's path must be short
	must(t, err)
	defer os.RemoveAll(dir)
	socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "socket"))
	must(t, err)
	t.Setenv("NOTIFY_SOCKET", socket.LocalAddr().String())
	t.Setenv("WATCHDOG_USEC", "60000")
	hears := func(want string, within time.Duration) bool {
		must(t, socket.SetDeadline(time.Now().Add(within)))
		message := make([]byte, 1024)
		for {
			n, _, err := socket.ReadFrom(message)
			if err != nil || string(message[:n]) == want {
				return err == nil
			}
		}
	}

	ctx, stop := context.WithCancel(t.Context())
	reload := make(chan os.Signal)
	d, err := Start(ctx, Options{Config: testConfig(t), Log: zap.NewNop(), Reload: reload, Load: func() (*policy.Config, error) {
		notify("LOADING")
		<-ctx.Done()
		return nil, errors.New("too slow")
	}})
	must(t, err)
	done := make(chan struct{})
	go func() {
		d.Run(ctx)
		close(done)
	}()
	defer func() {
		socket.Close()
		stop()
		<-done
	}()
	reload <- syscall.SIGHUP
	for _, message := range []string{"LOADING", "WATCHDOG=1", "WATCHDOG=1"} {
		if !hears(message, 20*time.Second) {
			t.Fatalf("no %s during a reload", message)
		}
	}

	d.queue.mu.Lock()
	defer d.queue.mu.Unlock()
	for beats := 0; hears("WATCHDOG=1", 500*time.Millisecond); beats++ {
		if beats > 600 { // more than the socket can have held
			t.Fatal("the heartbeat goes on beside a stuck queue")
		}
	}
}
