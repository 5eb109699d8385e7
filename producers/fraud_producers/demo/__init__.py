"""`fraud-demo`: the simulator and a real worker, over librdkafka's mock broker."""
