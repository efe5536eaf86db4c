"""Write an exported model from a workspace's outputs."""
