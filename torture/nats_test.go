//go:build replicas

package torture

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

// natsConfigVariable turns the test binary into a NATS server, so that one can really be killed.
const natsConfigVariable = "TORTURE_NATS_CONFIG"

func init() {
	file := os.Getenv(natsConfigVariable)
	if file == "" {
		return
	}
	options, err := server.ProcessConfigFile(file)
	if err != nil {
		panic(err)
	}
	s, err := server.NewServer(options)
	if err != nil {
		panic(err)
	}
	s.Start()
	_, _ = io.Copy(io.Discard, os.Stdin) // it ends with the test
	os.Exit(0)
}

func unusedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

type natsNode struct {
	t               *testing.T
	address, config string
	cmd             *exec.Cmd
}

func startNATSCluster(t *testing.T) (nodes []*natsNode) {
	routes := []string{unusedAddress(t), unusedAddress(t), unusedAddress(t)}
	for i, route := range routes {
		dir := t.TempDir()
		node := &natsNode{t: t, address: unusedAddress(t), config: filepath.Join(dir, "nats.conf")}
		config := fmt.Sprintf("server_name: n%d\nlisten: %q\njetstream {store_dir: %q}\ncluster {name: c, listen: %q, routes: [%s]}\n",
			i, node.address, dir, route, `"nats://`+strings.Join(routes, `", "nats://`)+`"`)
		must(t, os.WriteFile(node.config, []byte(config), 0o600))
		node.start()
		t.Cleanup(node.kill)
		nodes = append(nodes, node)
	}
	return nodes
}

func (n *natsNode) start() {
	n.cmd = exec.Command(os.Args[0])
	n.cmd.Env = append(os.Environ(), natsConfigVariable+"="+n.config)
	_, err := n.cmd.StdinPipe()
	must(n.t, err)
	must(n.t, n.cmd.Start())
}

func (n *natsNode) kill() {
	_ = n.cmd.Process.Kill()
	_ = n.cmd.Wait()
}

// cable is one replica's way to all NATS servers. While it is cut, it swallows what is sent.
type cable struct{ cut atomic.Bool }

func (c *cable) urls(t *testing.T, nodes []*natsNode) string {
	var urls []string
	for _, node := range nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		t.Cleanup(func() { listener.Close() })
		urls = append(urls, "nats://"+listener.Addr().String())
		go func() {
			for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
				go c.connect(near, node.address)
			}
		}()
	}
	return strings.Join(urls, ",")
}

func (c *cable) connect(near net.Conn, address string) {
	defer near.Close()
	far, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go c.carry(far, near)
	c.carry(near, far)
}

func (c *cable) carry(to, from net.Conn) {
	defer to.Close()
	swallowed := false
	buffer := make([]byte, 32<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		switch {
		case c.cut.Load():
			swallowed = true
		case swallowed: // the stream has a hole
			return
		default:
			_, _ = to.Write(buffer[:n])
		}
	}
}
