// A C surface over the C++ types that custom libraries take.
