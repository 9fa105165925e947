"""From events to runs and energy. Recognition ranks; the tracker decides."""
