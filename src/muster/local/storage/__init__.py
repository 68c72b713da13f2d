"""The folder of a local cluster, whether throwaway or persistent."""
