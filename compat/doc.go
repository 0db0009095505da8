// Package compat has only tests. They show that what release 37cefed stored
// still opens, and that a program written against it still works.
package compat
