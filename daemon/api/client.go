package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"lancekeeper/internal/state"
)

// ErrNoDaemon means that nothing listens at the client's address.
var ErrNoDaemon = errors.New("no daemon answers")

// Client calls a daemon.
type Client struct {
	// URL has no credentials in it.
	URL, Token string
}

// Status lists tables.
func (c Client) Status(ctx context.Context, f Filter) (status Status, err error) {
	query := url.Values{
		"state":  {string(f.State)},
		"search": {f.Search},
		"offset": {strconv.Itoa(f.Offset)},
		"limit":  {strconv.Itoa(f.Limit)},
	}
	err = c.call(ctx, http.MethodGet, "tables?"+query.Encode(), nil, &status)
	return status, err
}

// Detail describes one table.
func (c Client) Detail(ctx context.Context, uri string) (detail Detail, err error) {
	err = c.call(ctx, http.MethodGet, "table?uri="+url.QueryEscape(uri), nil, &detail)
	return detail, err
}

// History returns the latest runs on a table, or on all for "", oldest first.
func (c Client) History(ctx context.Context, uri string, limit int) ([]state.Run, error) {
	var history struct{ Runs []state.Run }
	err := c.call(ctx, http.MethodGet, "history?"+url.Values{"uri": {uri}, "limit": {strconv.Itoa(limit)}}.Encode(), nil, &history)
	return history.Runs, err
}

// SetPaused pauses or resumes a table, or all for "".
func (c Client) SetPaused(ctx context.Context, uri string, paused bool) (pauses Pauses, err error) {
	route := "resume"
	if paused {
		route = "pause"
	}
	var body []byte
	if uri != "" {
		body, _ = json.Marshal(map[string]string{"uri": uri})
	}
	err = c.call(ctx, http.MethodPost, route, body, &pauses)
	return pauses, err
}

func (c Client) call(ctx context.Context, method, route string, body []byte, result any) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+prefix+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := http.DefaultClient.Do(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("%w at %s", ErrNoDaemon, c.URL)
	} else if err != nil {
		return fmt.Errorf("asking the daemon at %s: %w", c.URL, errors.Unwrap(err))
	}
	defer response.Body.Close()
	refusal := &Error{Status: response.StatusCode}
	refused := response.StatusCode >= http.StatusMultipleChoices
	if refused {
		result = refusal
	}
	data, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return fmt.Errorf("asking the daemon at %s: %w", c.URL, err)
	case json.Unmarshal(data, result) != nil || refused && refusal.Message == "":
		return fmt.Errorf("what answers at %s is not lancekeeper (%s); check the address", c.URL, response.Status)
	case refused:
		return refusal
	}
	return nil
}
