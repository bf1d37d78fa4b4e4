// Package console serves the map at /: the ES modules in page/, as they are written,
// and the libraries that they need.
//
// The page is a client of the HTTP API like any other, so this package knows nothing
// of points or tokens. It tells the page a few settings, and tells the browser what
// the page may do: run no script but its own, and talk to nobody but its node.
//
// No file of anyone else's is committed. `make build` fetches the libraries into
// libraries/, which is embedded. A binary that lacks them has the browser load the same
// bytes from a CDN.
package console
