"""What people do. Each action takes who is acting, and is audited."""
