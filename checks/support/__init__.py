"""What the checks share: real agent clients, kept off the network, and a scripted model for them to talk to."""
