package bucket

import (
	"context"
	"errors"
	"io/fs"
)

// ErrOverwrites means that a server takes a conditional write for a plain one.
var ErrOverwrites = errors.New("the server ignores conditional writes, so a commit of ours could replace one of the application's; " +
	"upgrade the server, or move the tables to one that honours them")

// CheckCreate shows, once for each client, that the server refuses to create an object twice. It uses the key to try.
func (c *Client) CheckCreate(ctx context.Context, key string) error {
	if c.createsOnce.Load() {
		return nil
	}
	driver, err := c.driver(ctx)
	if err != nil {
		return err
	}
	// Only the second answer counts. The first is a refusal too, if the request was sent again.
	var created bool
	for try := 0; try < 2 && err == nil; try++ {
		created, err = driver.Create(ctx, key)
	}
	removeErr := c.Delete(context.WithoutCancel(ctx), key)
	switch {
	case err != nil:
		return explain(driver, Write, err)
	case created:
		return ErrOverwrites
	case removeErr != nil && !errors.Is(removeErr, fs.ErrNotExist):
		return removeErr
	}
	c.createsOnce.Store(true)
	return nil
}
