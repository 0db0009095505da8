// Farbucket serves an S3 bucket on loopback whose every answer comes late, as over a network.
//
//	farbucket DIR DELAY   prints the variables that lead there, and ends when its input does
//
// The objects of s3://far are the files of DIR/far.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"lancekeeper/internal/lancetest"
)

func main() {
	delay, err := time.ParseDuration(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	server, stop, err := lancetest.ServeS3(os.Args[1], "far")
	if err != nil {
		log.Fatal(err)
	}
	defer stop()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		server.ServeHTTP(w, r)
	}))
	defer front.Close()
	fmt.Println(strings.Join(lancetest.Endpoint{Cloud: lancetest.S3, Origin: front.URL}.Env(), " "))
	_, _ = io.Copy(io.Discard, os.Stdin)
}
