"""The reference gateway server: allocation, admission, DAG dispatch and first placement."""
