"""An agent that speaks AIOpsLab's turn protocol, and a stand-in for AIOpsLab over our simulator."""
