// Package mover moves points between subdomains and groups while they are written
// and read. It carries out the catalog's transfers, begins those that the
// scheduler plans, and does what an operator asks for.
//
// At no time do two groups serve one point. All that a transfer must remember is in
// the catalog, and each step may be repeated, so a mover that takes over after any
// crash finishes the transfer if it was committed, and undoes it if not.
//
// Every node has a mover. Only that on the catalog's leader drives and plans, but
// nothing is lost if two believe that they do. The package reaches groups and
// other nodes only through the Cluster interface.
package mover
