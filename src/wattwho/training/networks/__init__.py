"""The papers' networks and losses. Every backbone is timm's."""
