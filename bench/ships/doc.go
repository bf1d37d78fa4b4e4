// Package ships simulates the world's merchant fleet as AIS reports it, to give
// the benchmark an input unlike a city's: sparse, worldwide and with attributes.
//
// Ships follow lanes from port to port, over the antimeridian too, swing at
// anchor while they wait, and lie still at a berth. The same Config always gives
// the same rows. The package does no I/O and reads no clock.
package ships
